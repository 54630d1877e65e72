"""A contract for import-linter, which pyproject.toml names."""

from importlinter import Contract, ContractCheck, output


def owner_of(module):
    """Return the only package that may import a module, or None if the module is public.

    A name that begins with an underscore is private to the package that holds it, and to the packages below that one.
    """
    names = module.split(".")
    private = [at for at, name in enumerate(names) if at and name.startswith("_")]
    return ".".join(names[: private[-1]]) if private else None


class PrivateModules(Contract):
    def check(self, graph, verbose):
        violations = [
            (importer, module)
            for module in sorted(graph.modules)
            if (owner := owner_of(module))
            for importer in sorted(graph.find_modules_that_directly_import(module))
            if not f"{importer}.".startswith(f"{owner}.")
        ]
        return ContractCheck(kept=not violations, metadata={"violations": violations})

    def render_broken_contract(self, check):
        for importer, module in check.metadata["violations"]:
            output.print_error(f"{importer} imports {module}, which is private to {owner_of(module)}.")
