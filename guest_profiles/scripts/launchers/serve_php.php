<?php
// Serves a PHP sample as a web server would, and sends it requests. This one file has three parts:
//   list SAMPLE PORT  names the server's command, if the sample could be reading a request
//   ask SAMPLE PORT   sends the requests, and then stops the server
//   (as the server's router) runs the sample for each request
namespace Requests;

const MARK = 'from-the-request';
const MAX_NAMES = 64;
const READS_A_REQUEST = '/\$_(GET|POST|REQUEST|COOKIE|FILES|SERVER)|php:\/\/input|getallheaders|filter_input|\$GLOBALS'
    . '|\b(eval|assert|base64_decode|gzinflate|str_rot13|extract)\b|\$[${]|\$\w+\s*\(/i';
const NAMED = '/(?:\$_(?:GET|POST|REQUEST|COOKIE|FILES)\s*\[|INPUT_\w+\s*,|\$_SERVER\s*\[(?=\s*.HTTP_))\s*["\']?([\w-]+)/';

// Stands in for $_GET and its kin, and notes each name that is asked for, however that name was made.
final class Listener implements \ArrayAccess
{
    public static array $names = [];

    public function __construct(private array $known) {}

    public function offsetExists(mixed $name): bool
    {
        return $this->offsetGet($name) !== null;
    }

    public function offsetGet(mixed $name): mixed
    {
        self::$names[] = (string) $name;
        return $this->known[$name] ?? ($this->known && !str_starts_with($name, 'HTTP_') ? null : '');
    }

    public function offsetSet(mixed $name, mixed $value): void
    {
        $this->known[$name] = $value;
    }

    public function offsetUnset(mixed $name): void {}
}

function list_server(string $sample, string $port): void
{
    if (preg_match(READS_A_REQUEST, file_get_contents($sample))) {
        $settings = ['-d', "user_dir=$sample", '-d', 'opcache.enable=0'];  // The first only carries the path to the router.
        $server = [PHP_BINARY, '-q', ...$settings, '-S', "127.0.0.1:$port", '-t', dirname($sample), __FILE__];
        echo json_encode(['phase' => 'web request', 'argv' => $server, 'check' => 'nothing']), "\n";
    }
}

function request(string $url, array $options): string
{
    $context = stream_context_create(['http' => $options + ['timeout' => 10, 'ignore_errors' => true, 'follow_location' => 0]]);
    return (string) @file_get_contents($url, false, $context, 0, 1 << 22);
}

function send_everywhere(string $url, array $names, string $value): void
{
    $fields = http_build_query(array_fill_keys($names, $value), '', '&', PHP_QUERY_RFC3986);
    $headers = ['Cookie: ' . str_replace('&', '; ', $fields), 'Content-Type: application/x-www-form-urlencoded'];
    foreach (preg_grep('/^HTTP_(?!HOST$|COOKIE$)\w+$/', $names) as $name) {
        $headers[] = strtr(substr($name, 5), '_', '-') . ": $value";
    }
    request("$url?$fields", ['method' => 'POST', 'header' => $headers, 'content' => $fields ?: $value]);
}

function ask(string $sample, string $port): void
{
    $url = "http://127.0.0.1:$port/" . rawurlencode(basename($sample));
    $server = (int) request($url, ['header' => 'X-Part: pid']);
    preg_match_all(NAMED, (string) @file_get_contents($sample), $written);
    $asked = json_decode(substr((string) strrchr(request($url, ['header' => 'X-Part: names']), "\0"), 1), true);
    $names = array_slice(array_unique([...$written[1], ...array_filter((array) $asked, 'is_string')]), 0, MAX_NAMES);
    request($url, []);
    // A command and a piece of code, each also as it is most often wrapped.
    foreach (['true ' . MARK, "system('true " . MARK . "');"] as $value) {
        send_everywhere($url, $names, $value);
        send_everywhere($url, $names, base64_encode($value));
    }
    if ($server > 1) {
        posix_kill($server, 2);
    }
}

if (PHP_SAPI === 'cli') {
    $argv[1] === 'list' ? list_server($argv[2], $argv[3]) : ask($argv[2], $argv[3]);
    return;
}
if (($_SERVER['HTTP_X_PART'] ?? '') === 'pid') {
    exit((string) getmypid());
}
$_SERVER['SCRIPT_FILENAME'] = ini_get('user_dir');
if (($_SERVER['HTTP_X_PART'] ?? '') === 'names') {
    register_shutdown_function(fn () => print("\0" . json_encode(Listener::$names, JSON_INVALID_UTF8_IGNORE)));
    [$_GET, $_POST, $_REQUEST, $_COOKIE] = array_map(fn () => new Listener([]), range(1, 4));
    $_SERVER = new Listener($_SERVER);
}
require ini_get('user_dir');
