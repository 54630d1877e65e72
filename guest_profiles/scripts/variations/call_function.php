<?php
// call_function.php FILE FUNCTION: loads a file, and calls a function or a method in it with decoy arguments.
[, $file, $name] = $argv;
require $file;
$parts = explode('.', $name);
$decoys = ['decoy', 'decoy', 'decoy'];
try {
    (count($parts) > 1 ? [new $parts[0](...$decoys), $parts[1]] : $name)(...$decoys);
} catch (Throwable) {
    // Decoy arguments are bound to upset it at some point. What counts is what it has done by then.
}
