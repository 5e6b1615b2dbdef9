"""A kind of contract for `lint-imports`, whose own kinds can only list what is forbidden."""

import sys

from importlinter import Contract, ContractCheck, fields, output


class StandardLibrary(Contract):
    """`package` imports only itself, the standard library, and the packages in `besides`."""

    package = fields.StringField()
    besides = fields.SetField(subfield=fields.StringField())

    def check(self, graph, verbose):
        allowed = {self.package, *self.besides, *sys.stdlib_module_names}
        strays = [
            f"{module} imports {imported}"
            for module in sorted({self.package, *graph.find_descendants(self.package)})
            for imported in sorted(graph.find_modules_directly_imported_by(module))
            if imported.partition(".")[0] not in allowed
        ]
        return ContractCheck(kept=not strays, metadata={"strays": strays})

    def render_broken_contract(self, check):
        for stray in check.metadata["strays"]:
            output.print_error(stray)
