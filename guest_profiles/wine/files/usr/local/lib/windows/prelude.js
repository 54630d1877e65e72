// Runs before a sample's JScript. It keeps each layer that is evaluated, and adds what Wine's script host lacks.
var __real = { host: WScript, make: ActiveXObject, Function: Function };
var __files = new __real.make("Scripting.FileSystemObject");

function __read(path) {
  var file = __files.OpenTextFile(path, 1, false, -1);
  var text = file.AtEndOfStream ? "" : file.ReadAll();
  file.Close();
  return text;
}

function __keep(code) {
  var file = __files.CreateTextFile("Z:\\run\\script-layers\\" + __files.GetTempName() + ".js", true, true);
  file.Write(code);
  file.Close();
}

function __layer(code) {
  if (typeof code != "string") return code;
  __keep(code);
  return __hooked(code);
}

// eval(x) becomes eval(__layer(x)), which leaves it the caller's variables. Strings and comments stay as they are.
function __hooked(code) {
  if (!/\beval\s*\(/.test(code)) return code;
  var closing = [];
  var tokens = /"(?:[^"\\\n]+|\\[\s\S])*"|'(?:[^'\\\n]+|\\[\s\S])*'|\/\*[\s\S]*?\*\/|\/\/.*|\\.|\beval\s*\(|[()]/g;
  var hooked = code.replace(tokens, function (token) {
    if (token == ")") return closing.pop() || ")";
    if (token == "(") closing.push(")");
    if (token.charAt(0) != "e") return token;
    closing.push("))");
    return "eval(__layer(";
  });
  try {
    __real.Function(hooked);
    return hooked;
  } catch (misread) {
    return code;
  }
}

function __converter(type) {
  var node = new __real.make("MSXML2.DOMDocument").createElement("a");
  node.dataType = type;
  return node;
}

// ADODB.Stream, whose content is a string with one character for each byte.
function __Stream() {
  var UPPER = "\u20ac\x81\u201a\u0192\u201e\u2026\u2020\u2021\u02c6\u2030\u0160\u2039\u0152\x8d\u017d\x8f" +
    "\x90\u2018\u2019\u201c\u201d\u2022\u2013\u2014\u02dc\u2122\u0161\u203a\u0153\x9d\u017e\u0178";
  var content = "";
  var methods = {
    Open: function () {},
    Close: function () {},
    WriteText: function (text) { content += text; },
    ReadText: function () { return content; },
    LoadFromFile: function (path) { content = __files.OpenTextFile(path).ReadAll(); },
    Write: function (bytes) {
      var node = __converter("bin.hex");
      node.nodeTypedValue = bytes;
      content += unescape(node.text.replace(/\s/g, "").replace(/../g, "%$&"));
    },
    SaveToFile: function (path) {
      var file = __files.CreateTextFile(path, true, false);
      file.Write(content.replace(/[\x80-\x9f]/g, function (one) { return UPPER.charAt(one.charCodeAt(0) - 128); }));
      file.Close();
    }
  };
  return __inAnyCase(methods);
}

// A COM object ignores the case of its members' names. These are the usual spellings.
function __inAnyCase(members) {
  var made = {};
  for (var name in members) {
    made[name] = made[name.toLowerCase()] = made[name.toUpperCase()] = members[name];
    made[name.charAt(0).toLowerCase() + name.slice(1)] = members[name];
  }
  return made;
}

// Wine's leaves a NUL after each text that it expands, and so cuts short every path that is made from one.
function __Shell() {
  var real = new __real.make("WScript.Shell");
  var expand = function (text) { return real.ExpandEnvironmentStrings(text).replace(/\x00/g, ""); };
  var variable = function (name) { return expand("%" + name + "%"); };
  variable.Item = variable.item = variable;
  return __inAnyCase({
    ExpandEnvironmentStrings: expand,
    Environment: function () { return variable; },
    Run: function (command, style, waits) { return real.Run(expand(command), Number(style || 0), Boolean(waits)); },
    Exec: function (command) { return real.Exec(expand(command)); },
    RegRead: function (key) { return real.RegRead(key); },
    RegWrite: function (key, value, type) { real.RegWrite(key, value, type || "REG_SZ"); },
    Popup: function (text, seconds, title) { return real.Popup(text, seconds || 0, title || ""); },
    CreateShortcut: function (path) { return real.CreateShortcut(path); },
    SpecialFolders: function (name) { return real.SpecialFolders.Item(name); },
    CurrentDirectory: real.CurrentDirectory,
    RegDelete: __nothing,
    SendKeys: __nothing,
    AppActivate: __nothing
  });
}

function __make(name) {
  if (/^wscript\.shell/i.test(name)) return __Shell();
  return /^adodb\.stream/i.test(name) ? __Stream() : new __real.make(name);
}

function __nothing() {}

function __begin(name) {
  var global = this;
  global.ActiveXObject = __make;
  global.Function = function () {
    var words = Array.prototype.slice.call(arguments);
    var code = words.length ? __layer(String(words.pop())) : "";
    return __real.Function(words.join(","), code);
  };
  global.Function.prototype = __real.Function.prototype;
  global.WScript = global.WSH = __inAnyCase({
    CreateObject: __make,
    Sleep: __nothing,
    Echo: function (text) { __real.host.Echo(text); },
    Quit: function (code) { __real.host.Quit(code || 0); },
    Arguments: __real.host.Arguments,
    ScriptFullName: name,
    ScriptName: name.replace(/.*\\/, ""),
    FullName: "C:\\Windows\\System32\\wscript.exe",
    Path: "C:\\Windows\\System32",
    Name: "Windows Script Host",
    Version: "5.812"
  });
  global.window = global.self = global;
  global.close = global.resizeTo = global.moveTo = global.blur = __nothing;
  global.alert = global.WScript.Echo;
  global.setTimeout = function (work) { typeof work == "function" ? work() : eval(__layer(work)); };
  global.document = { write: __nothing, close: __nothing, location: { href: name, pathname: name }, URL: name };
}

function __end() {
  if (typeof this.onload == "function") this.onload();
}

// Wine's host ends without a word.
function __fail(error) {
  __real.host.Echo("The script ended with an error: " + (error.description || error.number || error));
  __real.host.Quit(1);
}
