"""Translating Python."""

from tree_sitter import Node as Parsed

from blastcell.source import syntax
from blastcell.source._languages.translator import Translator, attribute, line_of, unescape
from blastcell.source.syntax import NOTHING, Node


def _module(name: str) -> Node:
    return syntax.Import(syntax.Constant(name))


class Python(Translator):
    FALSE_AND_TRUE = ("False", "True")
    IGNORED = ("comment", "type", "line_continuation", "pass_statement", "future_import_statement")
    BLOCKS = ("module", "block", "try_statement", "with_statement", "finally_clause", "decorated_definition")

    def __init__(self, source: bytes) -> None:
        super().__init__(source)
        self._outer_names: set[str] = set()

    on_identifier = Translator.name
    on_integer = on_float = Translator.number
    on_true = on_false = Translator.boolean
    on_binary_operator = on_boolean_operator = Translator.binary_by_fields
    on_not_operator = on_unary_operator = Translator.unary
    on_except_clause = Translator.error_handler

    def on_none(self, node: Parsed) -> Node:
        return syntax.Constant(0)

    def on_string(self, node: Parsed) -> Node:
        opening, *inside = node.named_children
        if not inside:
            return NOTHING
        undo = str if "r" in self.text(opening).lower() else unescape
        expressions = [part for part in inside if part.type == "interpolation"]
        return self.interpolate(opening.end_byte, inside[-1].start_byte, expressions, undo)

    def on_interpolation(self, node: Parsed) -> Node:
        return self.field(node, "expression")

    def on_concatenated_string(self, node: Parsed) -> Node:
        return syntax.Operation("concat", self.children(node))

    def on_attribute(self, node: Parsed) -> Node:
        return attribute(self.field(node, "object"), self.field_text(node, "attribute"))

    def on_subscript(self, node: Parsed) -> Node:
        owner = self.field(node, "value")
        key = node.child_by_field_name("subscript")
        if key is None or key.type != "slice":
            return syntax.Member(owner, self.translate(key))
        bounds: list[Node] = [NOTHING]
        for part in key.children:
            if part.type == ":":
                bounds.append(NOTHING)
            else:
                bounds[-1] = self.translate(part)
        return syntax.Operation("slice", [owner, *bounds])

    def on_call(self, node: Parsed) -> Node:
        call = syntax.Call(self.field(node, "function"), [], line_of(node))
        arguments = node.child_by_field_name("arguments")
        is_a_generator = arguments is not None and arguments.type == "generator_expression"
        for argument in [arguments] if arguments and is_a_generator else self.parts(arguments):
            if argument.type == "keyword_argument":
                call.keywords[self.field_text(argument, "name")] = self.field(argument, "value")
            else:
                call.args.append(self.translate(argument))
        return call

    def on_list(self, node: Parsed) -> Node:
        return syntax.Collection(self.children(node))

    on_tuple = on_set = on_expression_list = on_pattern_list = on_tuple_pattern = on_list_pattern = on_list

    def on_dictionary(self, node: Parsed) -> Node:
        entries = self.parts(node)
        values = [self.field(one, "value") if one.type == "pair" else self.translate(one) for one in entries]
        return syntax.Collection(values, [self.field(one, "key") if one.type == "pair" else None for one in entries])

    def on_list_comprehension(self, node: Parsed) -> Node:
        result = self.field(node, "body")
        for clause in reversed(self.parts(node)[1:]):
            if clause.type == "for_in_clause":
                target = self.field(clause, "left")
                result = syntax.ForEach(target, self.field(clause, "right"), result, self.may_decode(node))
            else:
                result = syntax.Block([self.translate(clause), result])
        return result

    on_generator_expression = on_set_comprehension = on_dictionary_comprehension = on_list_comprehension

    def on_comparison_operator(self, node: Parsed) -> Node:
        operands = self.parts(node)
        operators = [" ".join(self.text(one).split()) for one in node.children_by_field_name("operators")]
        pairs = zip(operators, operands, operands[1:], strict=False)
        result, *further = [self.binary(operator, left, self.translate(right)) for operator, left, right in pairs]
        for comparison in further:
            result = syntax.If(self.test(node, result), comparison, None, is_operator=True)
        return result

    def on_assignment(self, node: Parsed) -> Node:
        if node.child_by_field_name("right") is None:
            return NOTHING
        return self.assignment(node, is_local=self.field_text(node, "left") not in self._outer_names)

    on_augmented_assignment = on_assignment

    def on_named_expression(self, node: Parsed) -> Node:
        return syntax.Assign(self.field(node, "name"), self.field(node, "value"), line_of(node))

    def on_as_pattern(self, node: Parsed) -> Node:
        return syntax.Assign(self.field(node, "alias"), self.translate(node.named_children[0]), line_of(node))

    def on_global_statement(self, node: Parsed) -> Node:
        self._outer_names.update(map(self.text, self.parts(node)))
        return NOTHING

    on_nonlocal_statement = on_global_statement

    def on_if_statement(self, node: Parsed) -> Node:
        branches: list[tuple[syntax.Test | None, Node]] = []
        for clause in (node, *node.children_by_field_name("alternative")):
            if condition := clause.child_by_field_name("condition"):
                branches.append((self.test(condition), self.field(clause, "consequence")))
            else:
                branches.append((None, self.field(clause, "body")))
        return self.chain(branches)

    def on_conditional_expression(self, node: Parsed) -> Node:
        parts = self.parts(node)
        return syntax.If(self.test(parts[1]), self.translate(parts[0]), self.translate(parts[-1]))

    def on_assert_statement(self, node: Parsed) -> Node:
        return syntax.If(self.test(self.parts(node)[0]), NOTHING, syntax.Leave("throw"))

    def on_match_statement(self, node: Parsed) -> Node:
        clauses = self.parts(node.child_by_field_name("body"))
        cases = [(self.parts(clause)[:-1], self.field(clause, "consequence")) for clause in clauses]
        return self.cases(node.child_by_field_name("subject"), cases)

    def on_for_statement(self, node: Parsed) -> Node:
        body = self.field(node, "body")
        loop = syntax.ForEach(self.field(node, "left"), self.field(node, "right"), body, self.may_decode(node))
        return syntax.Block([loop, self.field(node, "alternative")])

    def on_while_statement(self, node: Parsed) -> Node:
        loop = syntax.While(
            self.test(node.child_by_field_name("condition")), self.field(node, "body"), self.may_decode(node)
        )
        return syntax.Block([loop, self.field(node, "alternative")])

    def on_return_statement(self, node: Parsed) -> Node:
        return syntax.Leave("return", self.block(node))

    def on_yield(self, node: Parsed) -> Node:
        return syntax.Leave("yield", self.block(node))

    def on_raise_statement(self, node: Parsed) -> Node:
        return syntax.Leave("throw", self.block(node))

    def on_break_statement(self, node: Parsed) -> Node:
        return syntax.Leave("break")

    on_continue_statement = on_break_statement

    def on_default_parameter(self, node: Parsed) -> Node:
        return syntax.Assign(self.field(node, "name"), self.field(node, "value"), line_of(node))

    on_typed_default_parameter = on_default_parameter

    def on_lambda(self, node: Parsed) -> syntax.Function:
        parameters = self.children(node.child_by_field_name("parameters"))
        return self.function(node, "", parameters, syntax.Leave("return", self.field(node, "body")))

    def on_function_definition(self, node: Parsed) -> Node:
        parameters = self.children(node.child_by_field_name("parameters"))
        function = self.function(node, self.field_text(node, "name"), parameters, self.field(node, "body"))
        function.takes_self = parameters[:1] in ([syntax.Name("self")], [syntax.Name("cls")])
        return self.definition(node, function)

    def on_class_definition(self, node: Parsed) -> Node:
        body = syntax.Block([self.field(node, "superclasses"), self.field(node, "body")])
        return self.definition(node, syntax.Class(self.field_text(node, "name"), body))

    def on_import_statement(self, node: Parsed) -> Node:
        bindings: list[Node] = []
        for imported in self.parts(node):
            module = self.field_text(imported, "name") or self.text(imported).partition(".")[0]
            name = self.field_text(imported, "alias") or module
            bindings.append(syntax.Assign(syntax.Name(name), _module(module), line_of(node)))
        return syntax.Block(bindings)

    def on_import_from_statement(self, node: Parsed) -> Node:
        module = self.field_text(node, "module_name")
        bindings: list[Node] = []
        for imported in node.children_by_field_name("name"):
            name = self.field_text(imported, "name") or self.text(imported)
            target = syntax.Name(self.field_text(imported, "alias") or name)
            bindings.append(syntax.Assign(target, attribute(_module(module), name), line_of(node)))
        return syntax.Block(bindings or [syntax.Import(syntax.Constant(module), into_scope=True)])
