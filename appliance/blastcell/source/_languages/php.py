"""Translating PHP."""

from tree_sitter import Node as Parsed

from blastcell.source import syntax
from blastcell.source._languages.translator import Translator, attribute, call, line_of
from blastcell.source.syntax import Node

_LITERAL = ("string_content", "escape_sequence", "nowdoc_string")
_SPECIAL = {"$this": "this", "$_ENV": "ENV", "$_SERVER": "ENV", "$argv": "argv"}
_FROM_THE_CLIENT = ("$_GET", "$_POST", "$_REQUEST", "$_COOKIE")


class Php(Translator):
    IGNORED = ("comment", "php_tag", "php_end_tag", "text", "cast_type", "namespace_use_declaration")
    BLOCKS = ("program", "compound_statement", "colon_block", "try_statement", "declaration_list", "echo_statement")

    on_name = Translator.name
    on_integer = on_float = Translator.number
    on_boolean = on_null = Translator.boolean
    on_binary_expression = Translator.binary_by_fields
    on_unary_op_expression = Translator.unary
    on_update_expression = Translator.increment
    on_catch_clause = Translator.error_handler

    def on_variable_name(self, node: Parsed) -> Node:
        name = self.text(node)
        return call("request_data", [], node) if name in _FROM_THE_CLIENT else syntax.Name(_SPECIAL.get(name, name))

    def on_qualified_name(self, node: Parsed) -> Node:
        return self.translate(node.named_children[-1])

    def on_string(self, node: Parsed) -> Node:
        return syntax.Constant(self.text(node)[1:-1].replace("\\\\", "\\").replace("\\'", "'"))

    def on_encapsed_string(self, node: Parsed) -> Node:
        parts: list[Node] = []
        for part in node.named_children:
            is_literal = part.type in _LITERAL
            parts.append(self.interpolate(part.start_byte, part.end_byte, ()) if is_literal else self.translate(part))
        return syntax.Operation("concat", parts)

    on_heredoc_body = on_nowdoc_body = on_encapsed_string

    def on_heredoc(self, node: Parsed) -> Node:
        return self.field(node, "value")

    on_nowdoc = on_heredoc

    def on_shell_command_expression(self, node: Parsed) -> Node:
        return call("system", [self.on_encapsed_string(node)], node)

    def on_array_creation_expression(self, node: Parsed) -> Node:
        entries = [parts for entry in self.parts(node) if (parts := self.children(entry))]
        keys = [parts[0] if len(parts) > 1 else None for parts in entries]
        return syntax.Collection([parts[-1] for parts in entries], keys if any(keys) else None)

    def on_subscript_expression(self, node: Parsed) -> Node:
        owner, *keys = self.children(node)
        return syntax.Member(owner, syntax.Block(keys))

    def on_member_access_expression(self, node: Parsed) -> Node:
        owner = node.child_by_field_name("object") or node.child_by_field_name("scope")
        return attribute(self.translate(owner), self.field_text(node, "name"))

    def on_relative_scope(self, node: Parsed) -> Node:
        return syntax.Name("this")

    def on_function_call_expression(self, node: Parsed) -> Node:
        arguments = self.children(node.child_by_field_name("arguments"))
        return syntax.Call(self.field(node, "function"), arguments, line_of(node))

    def on_member_call_expression(self, node: Parsed) -> Node:
        arguments = self.children(node.child_by_field_name("arguments"))
        return syntax.Call(self.on_member_access_expression(node), arguments, line_of(node))

    on_scoped_call_expression = on_nullsafe_member_call_expression = on_member_call_expression

    def on_object_creation_expression(self, node: Parsed) -> Node:
        created, *arguments = self.parts(node)
        return syntax.Call(self.translate(created), self.children(arguments[0]) if arguments else [], line_of(node))

    def on_assignment_expression(self, node: Parsed) -> Node:
        return self.assignment(node, is_local=True)

    on_augmented_assignment_expression = on_assignment_expression

    def on_include_expression(self, node: Parsed) -> Node:
        return syntax.Block(
            [call("include", self.children(node), node), syntax.Import(self.block(node), into_scope=True)]
        )

    on_include_once_expression = on_require_expression = on_require_once_expression = on_include_expression

    def on_if_statement(self, node: Parsed) -> Node:
        branches: list[tuple[syntax.Test | None, Node]] = []
        for clause in (node, *node.children_by_field_name("alternative")):
            condition = clause.child_by_field_name("condition")
            branches.append((self.test(condition) if condition else None, self.field(clause, "body")))
        return self.chain(branches)

    def on_conditional_expression(self, node: Parsed) -> Node:
        if node.child_by_field_name("body"):
            return self.choice(node, "body")
        return self.binary("||", node.child_by_field_name("condition"), self.field(node, "alternative"))

    def on_switch_statement(self, node: Parsed) -> Node:
        clauses = self.parts(node.child_by_field_name("body"))
        cases = [(clause.children_by_field_name("value"), self.block(clause)) for clause in clauses]
        return self.cases(node.child_by_field_name("condition"), cases)

    def on_foreach_statement(self, node: Parsed) -> Node:
        collection, target, *body = self.parts(node)
        item = target.named_children[-1] if target.type == "pair" else target
        return syntax.ForEach(
            self.translate(item), self.translate(collection), self.statements(body), self.may_decode(node)
        )

    def on_for_statement(self, node: Parsed) -> Node:
        body = self.statements((*node.children_by_field_name("body"), *node.children_by_field_name("update")))
        loop = syntax.While(self.test(node.child_by_field_name("condition")), body, self.may_decode(node))
        return syntax.Block([self.field(node, "initialize"), loop])

    on_while_statement = on_for_statement

    def on_return_statement(self, node: Parsed) -> Node:
        return syntax.Leave("return", self.block(node))

    def on_exit_statement(self, node: Parsed) -> Node:
        return syntax.Leave("exit", self.block(node))

    def on_break_statement(self, node: Parsed) -> Node:
        return syntax.Leave("break")

    on_continue_statement = on_break_statement

    def on_simple_parameter(self, node: Parsed) -> Node:
        return syntax.Assign(self.field(node, "name"), self.field(node, "default_value"), line_of(node))

    def on_anonymous_function(self, node: Parsed) -> syntax.Function:
        parameters = self.children(node.child_by_field_name("parameters"))
        body = self.field(node, "body")
        result = syntax.Leave("return", body) if node.type == "arrow_function" else body
        return self.function(node, self.field_text(node, "name"), parameters, result)

    on_arrow_function = on_anonymous_function

    def on_function_definition(self, node: Parsed) -> Node:
        return self.definition(node, self.on_anonymous_function(node))

    on_method_declaration = on_function_definition

    def on_class_declaration(self, node: Parsed) -> Node:
        return self.definition(node, syntax.Class(self.field_text(node, "name"), self.field(node, "body")))
