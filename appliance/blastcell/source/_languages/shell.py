"""Translating the shell's language."""

import re
from collections.abc import Iterable

from tree_sitter import Node as Parsed

from blastcell.source import syntax
from blastcell.source._languages.translator import Translator, call, line_of, unescape
from blastcell.source.syntax import NOTHING, Node

_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")
_LEAVING = {"return": "return", "break": "break", "continue": "break", "exit": "exit"}
_TESTS = {"-z": "empty", "-n": "mix", "-d": "isdir"}
_CLAUSES = ("elif_clause", "else_clause")


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def _in_double_quotes(text: str) -> str:
    return re.sub(r"\\([\"\\$`])", r"\1", text)


class Shell(Translator):
    BLOCKS = ("program", "compound_statement", "do_group", "subshell", "else_clause", "declaration_command")

    on_extglob_pattern = on_regex = on_test_operator = on_number = Translator.word
    on_negated_command = Translator.unary

    def statements(self, nodes: Iterable[Parsed]) -> Node:
        return syntax.Block([self.translate(node) for node in nodes], prints=True)

    def on_command_substitution(self, node: Parsed) -> Node:
        return syntax.Operation("output", [self.block(node)])

    on_process_substitution = on_command_substitution

    def on_word(self, node: Parsed) -> Node:
        return syntax.Constant(_unquoted(self.text(node)))

    def on_raw_string(self, node: Parsed) -> Node:
        return syntax.Constant(self.text(node)[1:-1])

    def on_ansi_c_string(self, node: Parsed) -> Node:
        return syntax.Constant(unescape(self.text(node)[2:-1]))

    def _expansions(self, node: Parsed) -> list[Parsed]:
        return [part for part in node.named_children if part.type in _EXPANSIONS]

    def on_string(self, node: Parsed) -> Node:
        return self.interpolate(node.start_byte + 1, node.end_byte - 1, self._expansions(node), _in_double_quotes)

    def on_heredoc_body(self, node: Parsed) -> Node:
        return self.interpolate(node.start_byte, node.end_byte, self._expansions(node), _in_double_quotes)

    def on_concatenation(self, node: Parsed) -> Node:
        return syntax.Operation("concat", self.children(node))

    def on_array(self, node: Parsed) -> Node:
        return syntax.Collection(self.children(node))

    def on_variable_name(self, node: Parsed) -> Node:
        return syntax.Variable(self.text(node))

    on_special_variable_name = on_variable_name

    def on_subscript(self, node: Parsed) -> Node:
        if self.field_text(node, "index") in ("@", "*"):
            return self.field(node, "name")
        return syntax.Member(self.field(node, "name"), self.field(node, "index"))

    def on_expansion(self, node: Parsed) -> Node:
        variable, *rest = self.children(node) or [NOTHING]
        operator = self.field_text(node, "operator")
        if operator.lstrip(":") in ("-", "="):
            return syntax.Operation("either", [variable, *rest])
        if operator in ("/", "//"):
            return call("replace", [variable, *rest, syntax.Constant("")][:3], node)
        return syntax.Operation("mix", [variable, *rest]) if operator else variable

    def on_variable_assignment(self, node: Parsed) -> Node:
        target = self.field(node, "name")
        value = self.field(node, "value") if node.child_by_field_name("value") else syntax.Constant("")
        if any(part.type == "+=" for part in node.children):
            value = syntax.Operation("concat", [target, value])
        return syntax.Assign(target, value, line_of(node), is_local=False)

    def on_command(self, node: Parsed) -> Node:
        name = self.field_text(node, "name")
        arguments = node.children_by_field_name("argument")
        words = [self.translate(one) for one in arguments]
        command: Node = syntax.Command([self.field(node, "name"), *words], line_of(node))
        if name in _LEAVING:
            command = syntax.Leave(_LEAVING[name], syntax.Operation("status", words))
        elif name in ("source", ".") and words:
            command = syntax.Block([command, syntax.Import(words[0], into_scope=True)])
        elif name == "read" and arguments:
            target = syntax.Variable(self.text(arguments[-1]))
            command = syntax.Assign(target, syntax.Command([syntax.Constant("cat")], 0), 0, is_local=False)
        settings = [self.translate(part) for part in node.named_children if part.type == "variable_assignment"]
        redirections = [part for part in node.named_children if part.type.endswith("_redirect")]
        return self._redirected(syntax.Block([*settings, command]) if settings else command, redirections)

    def _to_a_file(self, body: Node, redirection: Parsed) -> Node:
        """Translate a redirection. A descriptor above 2 is treated as a variable that holds its path."""
        target = self.field(redirection, "destination")
        form = re.match(r"(\d*)([<>&]*)(\d*)", self.text(redirection)[:20])
        assert form
        own, operator, other = form.groups()
        if own > "2":
            return syntax.Block([body, syntax.Assign(syntax.Variable(f"descriptor {own}"), target, 0, is_local=False)])
        if "&" in operator and other > "2":
            target = syntax.Variable(f"descriptor {other}")
        if operator.startswith("<") and ">" not in operator:
            return syntax.Pipe(syntax.Command([syntax.Constant("cat"), target], line_of(redirection)), body)
        return call("redirect", [target, body], redirection)

    def _redirected(self, body: Node, redirections: list[Parsed]) -> Node:
        for redirection in redirections:
            parts = self.parts(redirection)
            if redirection.type == "file_redirect":
                body = self._to_a_file(body, redirection)
            elif redirection.type == "herestring_redirect":
                body = syntax.Pipe(self.translate(parts[-1]), body)
            else:
                body = self._with_here_document(body, parts)
        return body

    def _with_here_document(self, body: Node, parts: list[Parsed]) -> Node:
        """Translate a here-document. The parser puts the rest of the command's line inside it."""
        for part in parts:
            if part.type == "heredoc_body":
                body = syntax.Pipe(self.translate(part), body)
        for part in parts:
            if part.type.endswith("_redirect"):
                body = self._redirected(body, [part])
            elif not part.type.startswith("heredoc"):
                body = syntax.Pipe(body, self.translate(part))
        return body

    def on_redirected_statement(self, node: Parsed) -> Node:
        redirections = [part for part in node.named_children if part.type.endswith("_redirect")]
        body = node.child_by_field_name("body")
        if body is None or body.type != "list":
            return self._redirected(self.translate(body), redirections)
        # The parser gives a whole list the redirections that belong to its last command.
        last = self._redirected(self.translate(body.children[-1]), redirections)
        return self.binary(body.children[1].type, body.children[0], last)

    def on_pipeline(self, node: Parsed) -> Node:
        result, *readers = self.children(node)
        for reader in readers:
            result = syntax.Pipe(result, reader)
        return result

    def on_list(self, node: Parsed) -> Node:
        return self.binary(node.children[1].type, node.children[0], self.translate(node.children[-1]))

    def on_binary_expression(self, node: Parsed) -> Node:
        """Translate an operator inside a test or arithmetic. Only a whole command can be forced."""
        result = self.binary_by_fields(node)
        if isinstance(result, syntax.If):
            result.test = result.test._replace(span=None)
        return result

    def on_unary_expression(self, node: Parsed) -> Node:
        operator = self.text(node.children[0])
        if operator in ("!", "-") or not operator.startswith("-"):
            return self.unary(node)
        if operator == "-v":
            return syntax.Variable(self.text(node.children[-1]))
        operand = self.translate(node.children[-1])
        return operand if operator == "-n" else call(_TESTS.get(operator, "exists"), [operand], node)

    def on_if_statement(self, node: Parsed) -> Node:
        branches: list[tuple[syntax.Test | None, Node]] = []
        for clause in (node, *(part for part in node.named_children if part.type in _CLAUSES)):
            then = next((part.start_byte for part in clause.children if part.type == "then"), 0)
            parts = [part for part in self.parts(clause) if part.type not in _CLAUSES]
            conditions = [part for part in parts if part.start_byte < then]
            test = self.test(conditions[-1], self.statements(conditions)) if conditions else None
            branches.append((test, self.statements(parts[len(conditions) :])))
        return self.chain(branches)

    def on_case_statement(self, node: Parsed) -> Node:
        cases = []
        for item in self.parts(node)[1:]:
            patterns = item.children_by_field_name("value")
            body = self.statements(self.parts(item)[len(patterns) :])
            cases.append(([one for one in patterns if self.text(one) != "*"], body))
        return self.cases(node.child_by_field_name("value"), cases)

    def on_for_statement(self, node: Parsed) -> Node:
        values = syntax.Collection([self.translate(one) for one in node.children_by_field_name("value")])
        return syntax.ForEach(self.field(node, "variable"), values, self.field(node, "body"), may_decode=False)

    def on_while_statement(self, node: Parsed) -> Node:
        test = self.test(node.child_by_field_name("condition"))
        if node.children[0].type == "until":
            test = test._replace(node=syntax.Operation("not", [test.node]))
        return syntax.While(test, syntax.Block([*self.children(node)[1:]], prints=True), may_decode=False)

    def on_function_definition(self, node: Parsed) -> Node:
        body = syntax.Leave("yield", self.field(node, "body"))
        return self.definition(node, self.function(node, self.field_text(node, "name"), [], body))
