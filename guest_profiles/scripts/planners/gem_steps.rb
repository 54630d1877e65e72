# gem_steps.rb GEM [DEPENDENCY]...    how to install it
# gem_steps.rb --installed GEM        what it then offers to run
# Lists the steps of trying a gem, as blastcell/running/phases.py reads them.
require "json"
require "rubygems/package"

RUBY = "/usr/bin/ruby"
INSTALL = [RUBY, "/usr/bin/gem", "install", "--local", "--force", "--ignore-dependencies", "--no-document"]
INSTALL << "--user-install" unless Process.uid.zero?

def emit(**step) = puts(JSON.generate(step))

def before(gem, *dependencies)
  emit(phase: "dependencies", argv: INSTALL + dependencies, role: "tool", check: "succeeds") if dependencies.any?
  emit(phase: "install", argv: INSTALL + [gem], role: "tool", check: "succeeds")
  emit(phase: "listing", argv: [RUBY, __FILE__, "--installed", gem], role: "lister", check: "succeeds")
end

def after(gem)
  package = Gem::Package.new(gem)
  spec = package.spec
  spec.runtime_dependencies.each { |needed| emit(missing: needed.to_s) if needed.matching_specs.empty? }
  features = package.contents.flat_map do |file|
    spec.require_paths.filter_map { |top| file.delete_prefix("#{top}/") if file.start_with?("#{top}/") }
  end
  features = features.grep(/\.rb\z/)
  if features.include?("rubygems_plugin.rb")
    emit(phase: "start-up", argv: [RUBY, "-e", "Gem.load_plugins"])
  end
  # Those that lie least deep load the rest.
  features -= ["rubygems_plugin.rb"]
  features.group_by { |feature| feature.count("/") }.min&.last&.each do |feature|
    emit(phase: "import", argv: [RUBY, "-e", "gem ARGV.shift; require ARGV.shift", spec.name, feature])
  end
  programs = Gem.bindir(Process.uid.zero? ? Gem.dir : Gem.user_dir)
  spec.executables.each { |name| emit(phase: "entry point", argv: [File.join(programs, name)]) }
end

ARGV.first == "--installed" ? after(ARGV[1]) : before(*ARGV)
