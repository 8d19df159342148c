import re

from greenroom.server.app import FIRST, SELDOM


def test_each_route_of_a_seldom_used_module_has_it_loaded():
    routers = [getattr(module, name, None) for module in SELDOM.imported() for name in ("router", "public")]
    paths = [
        re.sub(r"{\w+}", "x", f"/api/v1{route.path}") for router in filter(None, routers) for route in router.routes
    ]

    assert len(paths) > 20
    assert [path for path in paths if FIRST.may_serve(path) or not SELDOM.may_serve(path)] == []
    assert not any(hasattr(module, "root") for module in SELDOM.imported())


def test_the_openapi_document_is_whole_as_the_very_first_request(server):
    paths = server.get("/openapi.json")["paths"]

    assert {"/api/v1/agents", "/api/v1/turns/{turn_id}", "/api/v1/test-runs"} <= paths.keys()
