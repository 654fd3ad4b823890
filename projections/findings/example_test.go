package findings_test

import (
	"crypto/rand"
	"fmt"
	"log"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections/findings"
)

func ExampleWatcher() {
	watcher, err := findings.NewWatcher(findings.Defaults())
	if err != nil {
		log.Fatal(err)
	}
	var head event.Head
	now := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	for _, draft := range []event.Draft{
		{Body: event.RunOpened{Rules: event.RulesVersion, Mode: event.Observed}},
		event.Activity{Target: "/work/report.txt"}.Draft(event.Intent{Kind: event.FileWrite, PID: 7}),
		event.Activity{Target: "/work/report.txt"}.Draft(event.SystemAction{Kind: event.FileWrite, PID: 7}),
		event.Activity{Target: "/work/notes.txt"}.Draft(event.SystemAction{Kind: event.FileDelete, PID: 7}),
	} {
		// A ledger does this for each draft that it is given.
		e, err := head.Next(draft, now, rand.Reader)
		if err != nil {
			log.Fatal(err)
		}
		head, now = e.Head(), now.Add(100*time.Millisecond)

		found, matches := watcher.Observe(e)
		for _, m := range matches {
			fmt.Printf("event %d is explained by event %d: strength %.2f after %d ms\n", m.Action, m.Intent, m.Strength, m.DelayMS)
		}
		for _, f := range found {
			fmt.Printf("%s (%s): %s\n", f.Rule, f.Escalation, f.Message)
		}
	}
	// Output:
	// event 2 is explained by event 1: strength 0.99 after 100 ms
	// unexpected_action (intervene): no intent explains file delete "/work/notes.txt" by process 7
}
