# call_function.rb FILE FUNCTION: loads a file, and calls a function or a method in it with decoy arguments.
file, name = ARGV.shift(2)
load file
*path, last = name.split(".")
decoys_for = ->(method) { ["decoy"] * method.parameters.count { |kind, _| kind == :req } }

owner = path.empty? ? self : Object.const_get(path.join("::"))
unless owner.respond_to?(last, true)
  owner = owner.is_a?(Class) ? owner.new(*decoys_for.call(owner.instance_method(:initialize))) : Object.new.extend(owner)
end
begin
  owner.send(last, *decoys_for.call(owner.method(last)))
rescue StandardError
  # Decoy arguments are bound to upset it at some point. What counts is what it has done by then.
end
