"""Translating PowerShell. It ignores case, so names are put in lower case."""

from tree_sitter import Node as Parsed

from blastcell.source import syntax
from blastcell.source._languages.translator import Translator, attribute, call, line_of
from blastcell.source.syntax import NOTHING, Node

_TOPIC = syntax.Name("$_")
_CONSTANTS = {"$true": 1, "$false": 0, "$null": 0}
_LOOPS = ("%", "foreach", "foreach-object")
_OPERATORS_AS_CALLS = {
    "-join": "join",
    "-split": "split",
    "-replace": "replace",
    "-f": "format",
    "-contains": "includes",
}


def _without_backticks(text: str) -> str:
    return text.replace("`n", "\n").replace("`", "")


class PowerShell(Translator):
    FALSE_AND_TRUE = ("$false", "$true")
    IGNORED = ("comment", "command_argument_sep", "empty_statement", "command_invokation_operator")
    BLOCKS = ("program", "statement_list", "try_statement", "script_block")

    on_decimal_integer_literal = on_hexadecimal_integer_literal = on_real_literal = Translator.number
    on_simple_name = on_command_parameter = Translator.word
    on_expression_with_unary_operator = Translator.unary
    on_post_increment_expression = Translator.increment
    on_catch_clause = Translator.error_handler

    def on_variable(self, node: Parsed) -> Node:
        name = self.text(node).lower().replace("{", "").replace("}", "")
        if name.startswith("$env:") or name == "$home":
            return attribute(syntax.Name("ENV"), name.removeprefix("$env:").lstrip("$").upper())
        return (
            syntax.Constant(_CONSTANTS[name]) if name in _CONSTANTS else syntax.Name(f"${name[1:].rpartition(':')[2]}")
        )

    def on_generic_token(self, node: Parsed) -> Node:
        return syntax.Constant(_without_backticks(self.text(node)))

    on_command_name = on_generic_token

    def on_verbatim_string_characters(self, node: Parsed) -> Node:
        return syntax.Constant(self.text(node).strip("@")[1:-1].replace("''", "'"))

    on_verbatim_here_string_characters = on_verbatim_string_characters

    def on_expandable_string_literal(self, node: Parsed) -> Node:
        quote = 2 if node.type == "expandable_here_string_literal" else 1
        return self.interpolate(node.start_byte + quote, node.end_byte - quote, self.parts(node), _without_backticks)

    on_expandable_here_string_literal = on_expandable_string_literal

    def on_type_literal(self, node: Parsed) -> Node:
        return syntax.Name(self.text(node).strip("[]").lower())

    def on_cast_expression(self, node: Parsed) -> Node:
        parts = self.parts(node)
        converter = {"[char]": "chr", "[char[]]": "fromcharcode", "[datetime]": "date"}.get(self.text(parts[0]).lower())
        return call(converter or "str", [self.translate(parts[-1])], node)

    def on_array_literal_expression(self, node: Parsed) -> Node:
        items = self.children(node)
        return items[0] if len(items) == 1 else syntax.Collection(items)

    def on_hash_literal_body(self, node: Parsed) -> Node:
        entries = [parts for entry in self.parts(node) if (parts := self.children(entry))]
        return syntax.Collection([parts[-1] for parts in entries], [parts[0] for parts in entries])

    def on_member_access(self, node: Parsed) -> Node:
        owner, *keys = self.children(node)
        return syntax.Member(owner, syntax.Block(keys))

    on_element_access = on_member_access

    def _arguments(self, node: Parsed) -> list[Node]:
        return self.children(node.child_by_field_name("argument_expression_list"))

    def on_invokation_expression(self, node: Parsed) -> Node:
        parts = self.parts(node)
        if len(parts) < 3:
            return self.block(node)
        method = syntax.Member(self.translate(parts[0]), self.translate(parts[1]))
        return syntax.Call(method, self._arguments(parts[-1]), line_of(node))

    def on_comparison_expression(self, node: Parsed) -> Node:
        if node.child_count != 3:
            return self.block(node)
        left, operator, right = node.children
        name = self.text(operator).lower()
        if name in _OPERATORS_AS_CALLS:
            operand = self.translate(right)
            args = operand.items if isinstance(operand, syntax.Collection) else [operand]
            return syntax.Call(attribute(self.translate(left), _OPERATORS_AS_CALLS[name]), args, line_of(node))
        return self.binary(name, left, self.translate(right))

    on_logical_expression = on_additive_expression = on_multiplicative_expression = on_comparison_expression
    on_bitwise_expression = on_format_expression = on_comparison_expression
    on_additive_argument_expression = on_comparison_argument_expression = on_comparison_expression

    def on_assignment_expression(self, node: Parsed) -> Node:
        left, operator, right = (node.children[position] for position in (0, 1, -1))
        value = self.translate(right)
        if self.text(operator) != "=":
            value = self.binary(self.text(operator)[0], left, value)
        return syntax.Assign(self.translate(left), value, line_of(node), is_local=False)

    def on_command(self, node: Parsed) -> Node:
        words = [self.field(node, "command_name")]
        outputs = []
        for element in self.parts(node.child_by_field_name("command_elements")):
            if element.type == "argument_list":  # The parser parts a method from its arguments here.
                words[-1] = syntax.Call(words[-1], self._arguments(element), line_of(element))
            elif element.type == "redirection":
                outputs.append(self.translate(element.named_children[-1]))
            else:
                words.append(self.translate(element))
        result: Node = syntax.Command(words, line_of(node))
        for output in outputs:
            result = call("redirect", [output, result], node)
        return result

    def on_pipeline_chain(self, node: Parsed) -> Node:
        result, *readers = self.children(node) or [NOTHING]
        for reader in readers:
            words = reader.words if isinstance(reader, syntax.Command) else [NOTHING]
            is_a_loop = isinstance(words[0], syntax.Constant) and str(words[0].value).lower() in _LOOPS
            if is_a_loop and isinstance(words[-1], syntax.Function):
                result = syntax.Call(attribute(result, "map"), words[1:], line_of(node))
            else:
                result = syntax.Pipe(result, reader)
        return result

    def on_if_statement(self, node: Parsed) -> Node:
        branches: list[tuple[syntax.Test | None, Node]] = []
        for clause in (node, *self.parts(node.child_by_field_name("elseif_clauses"))):
            body = self.statements(part for part in clause.named_children if part.type == "statement_block")
            branches.append((self.test(clause.child_by_field_name("condition")), body))
        return self.chain([*branches, (None, self.field(node, "else_clause"))])

    def on_switch_statement(self, node: Parsed) -> Node:
        *_, subject, body = self.parts(node)
        clauses = [self.parts(clause) for group in self.parts(body) for clause in self.parts(group)]
        return self.cases(subject.named_child(0), [(parts[:-1], self.statements(parts[-1:])) for parts in clauses])

    def on_foreach_statement(self, node: Parsed) -> Node:
        target, collection, *body = self.children(node)
        return syntax.ForEach(target, collection, syntax.Block(body), self.may_decode(node))

    def on_flow_control_statement(self, node: Parsed) -> Node:
        word = self.text(node.children[0]).lower()
        return syntax.Leave(word if word in ("return", "exit", "throw") else "break", self.block(node))

    def _parameters(self, node: Parsed) -> list[Node]:
        """Find the parameters of a function, in its heading or in its `param` block."""
        if node.type == "script_parameter":
            return [self.translate(part) for part in node.named_children if part.type == "variable"]
        holders = (
            "function_parameter_declaration",
            "script_block",
            "param_block",
            "parameter_list",
            "script_parameter",
        )
        return [one for part in node.named_children if part.type in holders for one in self._parameters(part)]

    def on_script_block_expression(self, node: Parsed) -> Node:
        return self.function(node, "", self._parameters(node) or [_TOPIC], syntax.Leave("yield", self.block(node)))

    def on_function_statement(self, node: Parsed) -> Node:
        name, *body = self.parts(node)
        result = syntax.Leave("yield", self.statements(body))
        return self.definition(node, self.function(node, self.text(name).lower(), self._parameters(node), result))
