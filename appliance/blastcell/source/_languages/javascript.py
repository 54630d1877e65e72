"""Translating JavaScript and TypeScript."""

from tree_sitter import Node as Parsed

from blastcell.source import syntax
from blastcell.source._languages.translator import Translator, attribute, line_of, unescape
from blastcell.source.syntax import NOTHING, Node

_EXPORTS = attribute(syntax.Name("module"), "exports")
_HOISTED = ("function_declaration", "generator_function_declaration")


class JavaScript(Translator):
    IGNORED = (
        "comment", "hash_bang_line", "empty_statement", "type_annotation", "type_arguments", "type_parameters",
        "interface_declaration", "type_alias_declaration", "ambient_declaration", "function_signature",
        "accessibility_modifier", "jsx_text",
    )  # fmt: skip
    BLOCKS = ("try_statement", "sequence_expression", "lexical_declaration", "variable_declaration", "class_body")

    on_identifier = on_this = Translator.name
    on_shorthand_property_identifier = on_shorthand_property_identifier_pattern = Translator.name
    on_property_identifier = on_private_property_identifier = on_regex_pattern = Translator.word
    on_number = Translator.number
    on_true = on_false = on_null = on_undefined = Translator.boolean
    on_binary_expression = Translator.binary_by_fields
    on_unary_expression = Translator.unary
    on_update_expression = Translator.increment
    on_if_statement = on_ternary_expression = Translator.choice
    on_catch_clause = Translator.error_handler

    def on_program(self, node: Parsed) -> Node:
        return self.statements(sorted(self.parts(node), key=lambda one: one.type not in _HOISTED))

    on_statement_block = on_program

    def on_string(self, node: Parsed) -> Node:
        return syntax.Constant(unescape(self.text(node)[1:-1]))

    def on_regex(self, node: Parsed) -> Node:
        return self.field(node, "pattern")

    def on_template_string(self, node: Parsed) -> Node:
        expressions = [part for part in node.named_children if part.type == "template_substitution"]
        return self.interpolate(node.start_byte + 1, node.end_byte - 1, expressions)

    def on_as_expression(self, node: Parsed) -> Node:
        return self.translate(node.named_children[0])

    on_satisfies_expression = on_as_expression

    def on_member_expression(self, node: Parsed) -> Node:
        return attribute(self.field(node, "object"), self.field_text(node, "property"))

    def on_subscript_expression(self, node: Parsed) -> Node:
        return syntax.Member(self.field(node, "object"), self.field(node, "index"))

    def on_import(self, node: Parsed) -> Node:
        return syntax.Name("require")

    def on_call_expression(self, node: Parsed) -> Node:
        callee = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        arguments = node.child_by_field_name("arguments")
        is_a_template = arguments is not None and arguments.type == "template_string"
        args = [self.translate(arguments)] if is_a_template else self.children(arguments)
        return syntax.Call(self.translate(callee), args, line_of(arguments or node))

    on_new_expression = on_call_expression

    def on_array(self, node: Parsed) -> Node:
        return syntax.Collection(self.children(node))

    on_array_pattern = on_array

    def on_object(self, node: Parsed) -> Node:
        keys: list[Node | None] = []
        values = []
        for entry in self.parts(node):
            if entry.type in ("pair", "pair_pattern"):
                keys.append(self.field(entry, "key"))
                values.append(self.field(entry, "value"))
            elif entry.type == "method_definition":
                keys.append(self.field(entry, "name"))
                values.append(self.on_function_expression(entry))
            else:
                is_spread = entry.type in ("spread_element", "rest_pattern")
                keys.append(None if is_spread else syntax.Constant(self.field_text(entry, "left") or self.text(entry)))
                values.append(self.translate(entry))
        return syntax.Collection(values, keys)

    on_object_pattern = on_object

    def on_assignment_expression(self, node: Parsed) -> Node:
        return self.assignment(node, is_local=False)

    on_augmented_assignment_expression = on_assignment_expression

    def on_assignment_pattern(self, node: Parsed) -> Node:
        return self.assignment(node, is_local=True)

    on_object_assignment_pattern = on_assignment_pattern

    def on_variable_declarator(self, node: Parsed) -> Node:
        return syntax.Assign(self.field(node, "name"), self.field(node, "value"), line_of(node))

    def on_required_parameter(self, node: Parsed) -> Node:
        return syntax.Assign(self.field(node, "pattern"), self.field(node, "value"), line_of(node))

    on_optional_parameter = on_required_parameter

    def on_function_expression(self, node: Parsed) -> syntax.Function:
        single = node.child_by_field_name("parameter")
        parameters = [self.translate(single)] if single else self.children(node.child_by_field_name("parameters"))
        body = node.child_by_field_name("body")
        is_an_expression = body is not None and body.type != "statement_block"
        translated = syntax.Leave("return", self.translate(body)) if is_an_expression else self.translate(body)
        return self.function(node, self.field_text(node, "name"), parameters, translated)

    on_arrow_function = on_generator_function = on_function_expression

    def on_function_declaration(self, node: Parsed) -> Node:
        return self.definition(node, self.on_function_expression(node))

    on_generator_function_declaration = on_method_definition = on_function_declaration

    def on_field_definition(self, node: Parsed) -> Node:
        name = self.field_text(node, "property") or self.field_text(node, "name")
        return syntax.Assign(syntax.Name(name), self.field(node, "value"), line_of(node))

    on_public_field_definition = on_field_definition

    def on_class(self, node: Parsed) -> syntax.Class:
        return syntax.Class(self.field_text(node, "name"), self.block(node))

    def on_class_declaration(self, node: Parsed) -> Node:
        return self.definition(node, self.on_class(node))

    on_abstract_class_declaration = on_class_declaration

    def on_switch_statement(self, node: Parsed) -> Node:
        clauses = self.parts(node.child_by_field_name("body"))
        cases = [
            (one.children_by_field_name("value"), self.statements(one.children_by_field_name("body")))
            for one in clauses
        ]
        return self.cases(node.child_by_field_name("value"), cases)

    def on_for_in_statement(self, node: Parsed) -> Node:
        body = self.field(node, "body")
        return syntax.ForEach(self.field(node, "left"), self.field(node, "right"), body, self.may_decode(node))

    def on_for_statement(self, node: Parsed) -> Node:
        body = syntax.Block([self.field(node, "body"), self.field(node, "increment")])
        loop = syntax.While(self.test(node.child_by_field_name("condition")), body, self.may_decode(node))
        return syntax.Block([self.field(node, "initializer"), loop])

    on_while_statement = on_do_statement = on_for_statement

    def on_return_statement(self, node: Parsed) -> Node:
        return syntax.Leave("return", self.block(node))

    def on_throw_statement(self, node: Parsed) -> Node:
        return syntax.Leave("throw", self.block(node))

    def on_break_statement(self, node: Parsed) -> Node:
        return syntax.Leave("break")

    on_continue_statement = on_break_statement

    def _imported(self, binding: Parsed, module: Node) -> list[Node]:
        """Translate one part of an import's clause to the assignments that it makes."""
        if binding.type == "named_imports":
            return [node for specifier in self.parts(binding) for node in self._imported(specifier, module)]
        if binding.type != "import_specifier":
            return [syntax.Assign(self.translate(binding), module, line_of(binding))]
        name = self.field_text(binding, "name")
        target = syntax.Name(self.field_text(binding, "alias") or name)
        return [syntax.Assign(target, attribute(module, name), line_of(binding))]

    def on_import_statement(self, node: Parsed) -> Node:
        module = syntax.Import(self.field(node, "source"))
        bindings = (one for clause in self.parts(node) if clause.type == "import_clause" for one in self.parts(clause))
        return syntax.Block([module, *(one for binding in bindings for one in self._imported(binding, module))])

    def on_export_statement(self, node: Parsed) -> Node:
        """Translate an export. All of a module's names can be imported here, so only new names need an assignment."""
        if value := node.child_by_field_name("value"):
            return syntax.Assign(_EXPORTS, self.translate(value), line_of(node))
        source = node.child_by_field_name("source")
        result: list[Node] = [syntax.Import(self.translate(source), into_scope=True) if source else NOTHING]
        for part in self.parts(node):
            specifiers = self.parts(part) if part.type == "export_clause" else ()
            renamed = (one for one in specifiers if one.child_by_field_name("alias"))
            result += (
                syntax.Assign(self.field(one, "alias"), self.field(one, "name"), line_of(one)) for one in renamed
            )
        if declaration := node.child_by_field_name("declaration"):
            result.append(self.translate(declaration))
            if any(part.type == "default" for part in node.children):
                result.append(syntax.Assign(_EXPORTS, self.field(declaration, "name"), line_of(node)))
        return syntax.Block(result)
