# Gives a Ruby sample the platform, the machine size and the random draws of a variation.
if (platform = ENV["VARIED_PLATFORM"])
  require "net/http" # It chooses its ways as it loads, and must choose those of Linux.
  name = platform == "windows" ? "x64-mingw32" : "arm64-darwin23"
  Object.send(:remove_const, :RUBY_PLATFORM)
  Object.const_set(:RUBY_PLATFORM, name)
  RbConfig::CONFIG["host_os"] = name.partition("-").last
  Gem.define_singleton_method(:win_platform?) { platform == "windows" }
end

if (count = ENV["VARIED_PROCESSORS"])
  require "etc"
  Etc.define_singleton_method(:nprocessors) { count.to_i }
end

if ENV["VARIED_DRAW"]
  def rand(limit = nil)
    fraction = ENV["VARIED_DRAW"].to_f
    return limit.first + (fraction * limit.size).to_i if limit.is_a?(Range)

    limit ? (fraction * limit).to_i : fraction
  end
end
