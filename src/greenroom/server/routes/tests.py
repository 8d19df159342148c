import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query
from starlette.responses import Response

from greenroom.operations.tests.grid_values import Filter, GridPage, Overview
from greenroom.operations.tests.values import NewRun, Run, TestDraft, TestEdit, TestListing, TestText, TestToSave
from greenroom.server.auth.callers import Caller, Member
from greenroom.server.context import Ops, Shared
from greenroom.server.file_transfer import download
from greenroom.server.schemas import Page
from greenroom.store.chat.conversations import ConversationRecord
from greenroom.store.testing import test_runs
from greenroom.store.testing.test_runs import RunRecord
from greenroom.testing.results import CaseResult

router = APIRouter(tags=["tests"])


@router.get("/tests")
async def list_tests(caller: Caller, ops: Ops) -> Page[TestListing]:
    return Page(items=await ops.tests.listed(caller))


@router.get("/tests/file")
async def get_test(path: str, caller: Caller, ops: Ops) -> TestText:
    return await ops.tests.get(caller, path)


@router.put("/tests/file")
async def save_test(test: TestToSave, caller: Member, ops: Ops) -> TestText:
    """Only a valid test is saved. One that someone else has changed meanwhile is a 409."""
    return await ops.tests.save(caller, test)


@router.delete("/tests/file", status_code=204)
async def delete_test(path: str, caller: Member, ops: Ops) -> None:
    await ops.tests.delete(caller, path)


@router.post("/tests/preview")
async def preview_test(edit: TestEdit, caller: Caller, ops: Ops) -> TestText:
    """Reads a text, after making the outline's changes in it. Nothing is saved."""
    return await ops.tests.preview(edit)


@router.get("/conversations/{conversation_id}/test-draft")
async def draft_test(conversation_id: str, caller: Caller, ops: Ops, up_to: str | None = None) -> TestDraft:
    """The conversation as a test, with a free path beside the other tests."""
    return await ops.tests.draft(caller, conversation_id, up_to)


@router.post("/test-runs", status_code=201)
async def create_test_run(new: NewRun, caller: Member, ops: Ops, wait: bool = False) -> Run:
    """Answers at once with the running run, or with `wait` the ended one."""
    return await ops.test_runs.create(caller, new, wait)


@router.get("/test-runs")
async def list_test_runs(
    caller: Caller, context: Shared, cursor: str | None = None, limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> Page[RunRecord]:
    runs = await context.database.read(test_runs.newest, caller, cursor, limit + 1)
    return Page(items=runs[:limit], next_cursor=runs[limit - 1].started_at if len(runs) > limit else None)


@router.get("/test-runs/{run_id}")
async def get_test_run(run_id: str, caller: Caller, ops: Ops, brief: bool = False) -> Run:
    """With `brief`, a run of a table or of several columns has one case: the first that did not pass, if any."""
    return await ops.test_runs.get(caller, run_id, brief)


@router.get("/test-runs/{run_id}/overview")
async def get_test_run_overview(run_id: str, caller: Caller, ops: Ops) -> Overview:
    return await ops.test_runs.grids.overview(caller, run_id)


@router.get("/test-runs/{run_id}/grid")
async def get_test_run_grid(
    run_id: str,
    caller: Caller,
    ops: Ops,
    show: Filter = "all",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> GridPage:
    return await ops.test_runs.grids.page(caller, run_id, show, offset, limit)


@router.get("/test-runs/{run_id}/cases/{position}")
async def get_test_result(
    run_id: str, position: Annotated[int, Path(ge=0, lt=2**31)], caller: Caller, ops: Ops, brief: bool = False
) -> CaseResult:
    """With its turns. `brief` leaves out the requests and responses of their steps."""
    if brief:
        return await ops.inspection.brief_result(caller, run_id, position)
    return await ops.test_runs.result(caller, run_id, position)


@router.post("/test-runs/{run_id}/cases/{position}/conversation", status_code=201)
async def continue_test_result(
    run_id: str, position: Annotated[int, Path(ge=0, lt=2**31)], caller: Member, ops: Ops
) -> ConversationRecord:
    """Copies its turns into a conversation of the caller's. The test's mocks do not hold there."""
    from greenroom.operations.tests.continuing import as_archive

    result = await ops.test_runs.result(caller, run_id, position)
    archive = await ops.database.read(as_archive, caller, ops.test_runs.directory, result)
    return await ops.imports.add(caller, archive.model_dump_json().encode(), None)


@router.get("/test-runs/{run_id}/report", response_class=Response)
async def download_test_report(
    run_id: str, caller: Caller, ops: Ops, format: Literal["html", "junit", "csv"] = "html"
) -> Response:
    from greenroom.testing.reports.html import html_page
    from greenroom.testing.reports.junit import junit_xml

    if format == "csv":
        return download(await ops.test_runs.grids.csv(caller, run_id), "greenroom-results.csv", "text/csv")
    report = await ops.test_runs.report(caller, run_id)
    if format == "junit":
        return download(await asyncio.to_thread(junit_xml, report), "greenroom-report.xml", "application/xml")
    return download(await asyncio.to_thread(html_page, report), "greenroom-report.html", "text/html")


@router.post("/test-runs/{run_id}/cancel", status_code=204)
async def cancel_test_run(run_id: str, caller: Member, context: Shared) -> None:
    """Results that are in stay."""
    await context.database.write(test_runs.request_stop, caller, run_id)


@router.delete("/test-runs/{run_id}", status_code=204)
async def delete_test_run(run_id: str, caller: Member, context: Shared) -> None:
    await context.database.write(test_runs.remove, caller, run_id)
