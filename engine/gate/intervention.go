package gate

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/docket-ledger/docket/engine/internal/watch"
	"github.com/docket-ledger/docket/event"
)

// defaultIntervention is part of the rules' version: a verifier compares it with the charter.
var defaultIntervention = event.InterventionTerms{
	LowOutputMicros: 90e6, LowOutputBeats: 3, LowOutputBytes: 32, LoopFailures: 3, IntentWindowMicros: 5e6,
}

// readIntervene takes the response alone, or under "then" beside thresholds.
func (p *Policy) readIntervene(n node) error {
	p.intervene = defaultIntervention
	t := &p.intervene
	response := choice(&t.Response, event.Pause, event.Stop)
	if n.Kind != yaml.MappingNode {
		return response(n)
	}
	err := n.read(fields{
		"then":             response,
		"low_output_age":   duration(&t.LowOutputMicros),
		"low_output_beats": number(&t.LowOutputBeats, 1, event.MaxInteger),
		"low_output_bytes": number(&t.LowOutputBytes, 0, event.MaxInteger),
		"loop_failures":    number(&t.LoopFailures, 1, event.MaxInteger),
		"intent_window":    duration(&t.IntentWindowMicros),
	})
	if err == nil && t.Response == "" {
		return n.errorf("intervene needs \"then: pause\" or \"then: stop\"")
	}
	return err
}

// interventions holds a run to the findings that bind it.
func (j *runJudge) interventions(e event.Event) error {
	if j.watch == nil {
		return nil
	}
	err := j.checkOwed(e)
	j.watch.Observe(e)
	j.found.LacksPayload = j.found.LacksPayload || j.watch.Blind()
	if err != nil {
		return err
	}
	return watch.CheckReadable(e)
}

func (j *runJudge) checkOwed(e event.Event) error {
	owed, owes := j.watch.Owed()
	switch body := e.Body.(type) {
	case event.Dispatch:
		if owes {
			return j.ignored(fmt.Sprintf("call %d is dispatched", body.Call), owed)
		}
	case event.RunSealed:
		if owes && body.End == event.Completed {
			return j.ignored("the run completes", owed)
		}
	case event.Intervention:
		if body != owed && (owes || !j.watch.Blind()) {
			return fmt.Errorf("the intervention cites %s at event %d, which is not the first finding since the last one", body.Rule, body.Event)
		}
	}
	return nil
}

func (j *runJudge) ignored(deed string, owed event.Intervention) error {
	return fmt.Errorf("%s after the finding %s at event %d, without the %s that the policy demands", deed, owed.Rule, owed.Event, j.policy.intervene.Response)
}
