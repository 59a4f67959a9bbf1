"""The import graph of the package. `lint-imports` checks the order of its subpackages."""

import graphlib

import grimp


def test_modules_have_no_run_time_import_cycle():
    """Lazy imports and imports in functions count. For a cycle, `static_order` raises an error with its modules."""
    graph = grimp.build_graph("ascendsim", exclude_type_checking_imports=True, cache_dir=None)
    imports_by_module = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports_by_module).static_order())
    assert order.index("ascendsim.asc.kernels") < order.index("ascendsim.asc") < order.index("ascendsim.asc.adv.views")
