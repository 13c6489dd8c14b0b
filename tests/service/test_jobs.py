"""Scheduled jobs and the service take an asset over from each other."""

import polars as pl

from offnormal import load


def test_a_job_the_service_and_a_job_again_give_the_rows_and_events_of_the_one_file(reactor, serve, tmp_path):
    model, table, state = load(reactor.model), pl.read_csv(reactor.file), tmp_path / "service-0" / "state"
    first = model.diagnose(table[:600], state=state, asset="unit")
    service, lasting = serve(reactor.model), first.events["id"][-1]
    live = service.send("unit", reactor.samples[590:650])[10:]
    assert [event["id"] for event in service.events("unit")[::-1]] == first.events["id"].to_list()
    service.kill()
    last = model.diagnose(table, state=state)
    reactor.check_rows([*first.rows.to_dicts(), *live, *last.rows.to_dicts()])
    assert last.events.select("id", "onset").rows() == [(lasting, reactor.events[-1]["onset"])]


def test_a_job_judges_by_what_was_accepted_in_the_service(reactor, serve, tmp_path):
    model, table, state = load(reactor.model), pl.read_csv(reactor.file), tmp_path / "service-0" / "state"
    lasting = model.diagnose(table[:680], state=state, asset="unit").events["id"][-1]
    service = serve(reactor.model)
    request = {"serviced": True, "event": lasting, "from": reactor.samples[600]["time"]}
    service.http.post("/v1/assets/unit/accept", json=request).raise_for_status()
    live = service.send("unit", reactor.samples[680:690])
    service.kill()
    job = model.diagnose(table, state=state, asset="unit")
    assert (len(live), len(job.rows)) == (10, 10)
    assert lasting not in job.events["id"]
    assert job.rows["score"].max() < float(reactor.rows[-1]["score"])


def test_a_row_that_waited_for_its_tags_is_not_made_again_after_a_job_has_judged_it(reactor, serve, tmp_path):
    model, table, state = load(reactor.model), pl.read_csv(reactor.file), tmp_path / "service-0" / "state"
    service, last = serve(reactor.model), reactor.samples[50]
    service.send("unit", [*reactor.samples[:50], last | {"values": dict(list(last["values"].items())[:3])}])
    service.kill()
    assert len(model.diagnose(table[:51], state=state, asset="unit").rows) == 1
    service.start().send("unit", reactor.samples[51:52])
    reactor.check_rows(service.rows("unit"), 52)
