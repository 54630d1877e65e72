"""Translating Ruby."""

from tree_sitter import Node as Parsed

from blastcell.source import syntax
from blastcell.source._languages.translator import Translator, attribute, call, line_of, unescape
from blastcell.source.syntax import NOTHING, Node

_IMPORTS = ("require", "require_relative", "load")


class Ruby(Translator):
    IGNORED = ("comment", "heredoc_body", "uninterpreted")
    BLOCKS = ("program", "body_statement", "block_body", "then", "else", "do", "begin", "parenthesized_statements")

    on_constant = on_global_variable = on_self = Translator.name
    on_hash_key_symbol = on_bare_string = Translator.word
    on_integer = on_float = Translator.number
    on_true = on_false = on_nil = Translator.boolean
    on_unary = Translator.unary
    on_if = on_elsif = on_conditional = Translator.choice
    on_rescue = Translator.error_handler

    def on_identifier(self, node: Parsed) -> Node:
        name = self.text(node)
        return syntax.Leave("exit") if name in ("exit", "abort") else syntax.Name(name, may_call=True)

    def on_instance_variable(self, node: Parsed) -> Node:
        return attribute(syntax.Name("self"), self.text(node))

    def on_simple_symbol(self, node: Parsed) -> Node:
        return syntax.Constant(self.text(node)[1:])

    def on_string(self, node: Parsed) -> Node:
        parts = [part for part in node.named_children if part.type != "heredoc_end"]
        if not parts:
            return syntax.Constant("")
        undo = str if self.text(node).startswith("'") else unescape
        expressions = [part for part in parts if part.type == "interpolation"]
        return self.interpolate(parts[0].start_byte, parts[-1].end_byte, expressions, undo)

    on_regex = on_string

    def on_subshell(self, node: Parsed) -> Node:
        return call("system", [self.on_string(node)], node)

    def on_heredoc_beginning(self, node: Parsed) -> Node:
        """Translate a here-document, which the parser puts after the statement that it belongs to."""
        statement: Parsed | None = node
        while statement:
            following = statement.next_named_sibling
            if following and following.type == "heredoc_body":
                return self.on_string(following)
            statement = statement.parent
        return NOTHING

    def on_array(self, node: Parsed) -> Node:
        return syntax.Collection(self.children(node))

    on_string_array = on_left_assignment_list = on_right_assignment_list = on_array

    def on_hash(self, node: Parsed) -> Node:
        entries = self.parts(node)
        values = [self.field(one, "value") if one.type == "pair" else self.translate(one) for one in entries]
        return syntax.Collection(values, [self.field(one, "key") if one.type == "pair" else None for one in entries])

    def on_scope_resolution(self, node: Parsed) -> Node:
        if node.child_by_field_name("scope") is None:
            return self.field(node, "name")
        return attribute(self.field(node, "scope"), self.field_text(node, "name"))

    def on_element_reference(self, node: Parsed) -> Node:
        owner, *keys = self.children(node)
        return syntax.Member(owner, syntax.Block(keys))

    def on_binary(self, node: Parsed) -> Node:
        if self.field_text(node, "operator") != "<<":
            return self.binary_by_fields(node)
        return syntax.Call(attribute(self.field(node, "left"), "<<"), [self.field(node, "right")], line_of(node))

    def on_call(self, node: Parsed) -> Node:
        name = self.field_text(node, "method").rstrip("?!")
        receiver = node.child_by_field_name("receiver")
        result = syntax.Call(
            attribute(self.translate(receiver), name) if receiver else syntax.Name(name), [], line_of(node)
        )
        for argument in self.parts(node.child_by_field_name("arguments")):
            if argument.type == "pair":
                result.keywords[self.field_text(argument, "key").strip(":'\"")] = self.field(argument, "value")
            else:
                result.args.append(self.translate(argument))
        if block := node.child_by_field_name("block"):
            result.args.append(self.translate(block))
        if receiver is None and name in _IMPORTS and result.args:
            return syntax.Import(result.args[0], into_scope=True)
        return syntax.Leave("throw", result) if receiver is None and name == "raise" else result

    def on_block_argument(self, node: Parsed) -> Node:
        """Translate `&:name` to the block that it stands for."""
        if not self.text(node).startswith("&:"):
            return self.block(node)
        item = syntax.Name("item")
        body = syntax.Call(attribute(item, self.text(node)[2:]), [], line_of(node))
        return self.function(node, "", [item], syntax.Leave("return", body))

    def on_assignment(self, node: Parsed) -> Node:
        left = node.child_by_field_name("left")
        if left is None or left.type != "call":
            return self.assignment(node, is_local=False)
        setter = attribute(self.field(left, "receiver"), self.field_text(left, "method"))
        return syntax.Assign(setter, self.field(node, "right"), line_of(node))

    on_operator_assignment = on_assignment

    def on_optional_parameter(self, node: Parsed) -> Node:
        return syntax.Assign(self.field(node, "name"), self.field(node, "value"), line_of(node))

    on_keyword_parameter = on_optional_parameter

    def on_block(self, node: Parsed) -> syntax.Function:
        parameters = self.children(node.child_by_field_name("parameters"))
        name = self.field_text(node, "name").rstrip("?!")
        return self.function(node, name, parameters, syntax.Leave("yield", self.field(node, "body")))

    on_do_block = on_block

    def on_lambda(self, node: Parsed) -> Node:
        function = self.on_block(node.child_by_field_name("body") or node)
        function.parameters = self.children(node.child_by_field_name("parameters"))
        return function

    def on_method(self, node: Parsed) -> Node:
        return self.definition(node, self.on_block(node))

    on_singleton_method = on_method

    def on_class(self, node: Parsed) -> Node:
        return self.definition(node, syntax.Class(self.field_text(node, "name"), self.field(node, "body")))

    on_module = on_class

    def on_unless(self, node: Parsed) -> Node:
        return self.choice(node, "alternative", "consequence")

    def on_if_modifier(self, node: Parsed) -> Node:
        return self.choice(node, "body")

    def on_unless_modifier(self, node: Parsed) -> Node:
        return self.choice(node, "alternative", "body")

    def on_case(self, node: Parsed) -> Node:
        clauses = [part for part in node.named_children if part.type in ("when", "else")]
        bodies = [self.field(one, "body") if one.type == "when" else self.block(one) for one in clauses]
        patterns = [[part for part in one.children_by_field_name("pattern") if part.is_named] for one in clauses]
        return self.cases(node.child_by_field_name("value"), zip(patterns, bodies, strict=True))

    def on_for(self, node: Parsed) -> Node:
        body = self.field(node, "body")
        return syntax.ForEach(self.field(node, "pattern"), self.field(node, "value"), body, self.may_decode(node))

    def on_return(self, node: Parsed) -> Node:
        return syntax.Leave("return", self.block(node))

    def on_next(self, node: Parsed) -> Node:
        return syntax.Leave("break", self.block(node))

    on_break = on_next
