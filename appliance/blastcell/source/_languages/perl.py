"""Translating Perl. A variable's name keeps no sigil, so `$a` and `@a` are taken for one."""

from tree_sitter import Node as Parsed

from blastcell.source import syntax
from blastcell.source._languages.translator import Translator, attribute, call, line_of
from blastcell.source.syntax import NOTHING, Node

_LITERAL = ("escape_sequence", "escaped_delimiter", "heredoc_end")
_ARGUMENTS = syntax.Name("$_")
_SPECIAL = {"ENV": "ENV", "ARGV": "ARGV", "^O": "OSNAME", "OSNAME": "OSNAME"}
_HANDLE_FIRST = ("open", "socket", "opendir", "sysopen")
_METHODS_OF_HANDLES = ("connect", "send", "syswrite")


class Perl(Translator):
    FALSE_AND_TRUE = ("0", "1")
    IGNORED = ("comment", "pod", "data_section", "package_statement", "heredoc_content")
    BLOCKS = ("source_file", "block", "block_statement")

    def __init__(self, source: bytes) -> None:
        super().__init__(source)
        self._shifted = 0

    on_number = Translator.number
    on_autoquoted_bareword = on_regexp_content = Translator.word
    on_bareword = Translator.name
    on_binary_expression = on_equality_expression = on_relational_expression = Translator.binary_by_fields
    on_lowprec_logical_expression = Translator.binary_by_fields
    on_unary_expression = on_logical_not_expression = Translator.unary
    on_postinc_expression = on_preinc_expression = Translator.increment

    def on_scalar(self, node: Parsed) -> Node:
        inner = node.named_children[0] if node.named_children else node
        if inner.named_child_count:
            return self.translate(inner.named_children[0])
        name = self.text(inner)
        return syntax.Name(_SPECIAL.get(name, f"${name}"))

    on_array = on_hash = on_container_variable = on_filehandle = on_scalar

    def on_string_literal(self, node: Parsed) -> Node:
        return syntax.Constant(self.field_text(node, "content").replace("\\\\", "\\").replace("\\'", "'"))

    def on_quoted_word_list(self, node: Parsed) -> Node:
        return syntax.Collection([syntax.Constant(word) for word in self.field_text(node, "content").split()])

    def _interpolated(self, content: Parsed | None) -> Node:
        if content is None:
            return syntax.Constant("")
        expressions = [part for part in content.named_children if part.type not in _LITERAL]
        return self.interpolate(content.start_byte, content.end_byte, expressions)

    def on_interpolated_string_literal(self, node: Parsed) -> Node:
        return self._interpolated(node.child_by_field_name("content"))

    def on_command_string(self, node: Parsed) -> Node:
        return call("system", [self.on_interpolated_string_literal(node)], node)

    def on_heredoc_token(self, node: Parsed) -> Node:
        """Translate a here-document, which the parser puts after the statement that it belongs to."""
        statement: Parsed | None = node
        while statement and not (
            statement.next_named_sibling and statement.next_named_sibling.type == "heredoc_content"
        ):
            statement = statement.parent
        return self._interpolated(statement.next_named_sibling if statement else None)

    def on_hash_element_expression(self, node: Parsed) -> Node:
        parts = self.parts(node)
        return syntax.Member(self.translate(parts[0]), self.translate(parts[-1]))

    on_array_element_expression = on_anonymous_slice_expression = on_hash_element_expression

    def _arguments(self, node: Parsed | None) -> list[Node]:
        while node and node.type in ("parenthesized_expression", "list_expression") and node.named_child_count == 1:
            node = node.named_children[0]
        if node is None:
            return []
        return self.children(node) if node.type == "list_expression" else [self.translate(node)]

    def on_list_expression(self, node: Parsed) -> Node:
        return syntax.Collection(self.children(node))

    def on_anonymous_array_expression(self, node: Parsed) -> Node:
        return syntax.Collection(self._arguments(node.named_child(0) if node.named_child_count else None))

    def on_anonymous_hash_expression(self, node: Parsed) -> Node:
        entries = self._arguments(node.named_child(0) if node.named_child_count else None)
        return syntax.Collection(entries) if len(entries) % 2 else syntax.Collection(entries[1::2], [*entries[::2]])

    def on_variable_declaration(self, node: Parsed) -> Node:
        several = node.children_by_field_name("variables")
        return (
            syntax.Collection([self.translate(one) for one in several if one.is_named])
            if several
            else self.field(node, "variable")
        )

    def on_assignment_expression(self, node: Parsed) -> Node:
        return self.assignment(node, is_local=self.field_text(node, "left").startswith("my"))

    def on_function_call_expression(self, node: Parsed) -> Node:
        name = self.field_text(node, "function").lstrip("&")
        args = self._arguments(node.child_by_field_name("arguments"))
        if handle := next((part for part in node.named_children if part.type == "indirect_object"), None):
            return syntax.Call(attribute(self.translate(handle), "print"), args, line_of(node))
        if name == "print" and args and isinstance(args[0], syntax.Call) and self.text(node)[6:7].isupper():
            return syntax.Call(attribute(args[0].callee, "print"), args[0].args, line_of(node))
        if name in _HANDLE_FIRST and args:
            return syntax.Assign(args[0], call(name, args[:0:-1], node), line_of(node))
        if name in _METHODS_OF_HANDLES and args:
            return syntax.Call(attribute(args[0], name), args[1:], line_of(node))
        return syntax.Leave("exit", syntax.Block(args)) if name == "die" else call(name, args, node)

    on_ambiguous_function_call_expression = on_function_call_expression

    def on_function(self, node: Parsed) -> Node:
        return syntax.Leave("exit") if self.text(node) == "die" else call(self.text(node).lstrip("&"), [], node)

    def on_func1op_call_expression(self, node: Parsed) -> Node:
        name = self.text(node.children[0])
        args = self.children(node)
        if name == "shift" and not args:
            self._shifted += 1
            return syntax.Member(_ARGUMENTS, syntax.Constant(self._shifted - 1))
        if name.startswith("-"):
            return call("isdir" if name == "-d" else "exists", args, node)
        takes_the_topic = name in ("chr", "ord", "hex") and not args
        return call(name, [_ARGUMENTS] if takes_the_topic else args, node)

    on_func0op_call_expression = on_func1op_call_expression

    def on_method_call_expression(self, node: Parsed) -> Node:
        method = attribute(self.field(node, "invocant"), self.field_text(node, "method"))
        return syntax.Call(method, self._arguments(node.child_by_field_name("arguments")), line_of(node))

    def on_coderef_call_expression(self, node: Parsed) -> Node:
        arguments = self._arguments(node.child_by_field_name("arguments"))
        return syntax.Call(self.translate(node.named_children[0]), arguments, line_of(node))

    def on_eval_expression(self, node: Parsed) -> Node:
        is_a_block = any(part.type == "block" for part in node.named_children)
        return self.block(node) if is_a_block else call("eval", self.children(node), node)

    def on_map_grep_expression(self, node: Parsed) -> Node:
        return syntax.ForEach(_ARGUMENTS, self.field(node, "list"), self.field(node, "callback"), self.may_decode(node))

    def _inverted(self, node: Parsed, choice: syntax.If) -> Node:
        if any(part.type == "unless" for part in node.children):
            return syntax.If(choice.test, choice.otherwise, choice.then)
        return choice

    def on_conditional_statement(self, node: Parsed) -> Node:
        further = [part for part in node.named_children if part.type in ("elsif", "else")]
        test = self.test(next((one for one in node.children_by_field_name("condition") if one.is_named), None))
        return self._inverted(node, syntax.If(test, self.field(node, "block"), self.statements(further)))

    on_elsif = on_conditional_statement

    def on_postfix_conditional_expression(self, node: Parsed) -> Node:
        parts = self.parts(node)
        return self._inverted(node, syntax.If(self.test(parts[-1]), self.translate(parts[0]), NOTHING))

    def on_conditional_expression(self, node: Parsed) -> Node:
        return self.choice(node, "consequent")

    def on_for_statement(self, node: Parsed) -> Node:
        target = self.field(node, "variable") if node.child_by_field_name("variable") else _ARGUMENTS
        collection = self.statements(one for one in node.children_by_field_name("list") if one.is_named)
        return syntax.ForEach(target, collection, self.field(node, "block"), self.may_decode(node))

    def on_return_expression(self, node: Parsed) -> Node:
        return syntax.Leave("return", self.block(node))

    def on_loopex_expression(self, node: Parsed) -> Node:
        return syntax.Leave("break")

    def on_anonymous_subroutine_expression(self, node: Parsed) -> syntax.Function:
        self._shifted = 0
        signature = next((part for part in node.named_children if part.type == "signature"), None)
        body = syntax.Leave("yield", self.field(node, "body"))
        return self.function(node, self.field_text(node, "name"), self.children(signature), body)

    def on_subroutine_declaration_statement(self, node: Parsed) -> Node:
        return self.definition(node, self.on_anonymous_subroutine_expression(node))

    def on_use_statement(self, node: Parsed) -> Node:
        return syntax.Import(syntax.Constant(self.field_text(node, "module").replace("::", "/")), into_scope=True)

    def on_require_expression(self, node: Parsed) -> Node:
        return syntax.Import(self.block(node), into_scope=True)
