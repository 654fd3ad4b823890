package importer

import (
	"cmp"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

const (
	expectedStep       = `expected an ATIF step: an object with "source", and lists for any "tool_calls" and observation's "results"`
	expectedTrajectory = `expected an ATIF trajectory: an object with "steps"`
)

func isTrajectory(v rawjson.Value) bool {
	m := v.Pick("schema_version", "steps")
	return strings.HasPrefix(m[0].ShortText(), "ATIF") && m[1].IsArray()
}

// yieldTrajectories yields a trajectory of the Agent Trajectory Interchange Format, and then those of its subagents.
func yieldTrajectories(v rawjson.Value, within string, yield func(transcript) bool) bool {
	m := v.Pick("steps", "subagent_trajectories", "agent", "trajectory_id", "session_id")
	steps, subagents, model := m[0], m[1], m[2].Get("model_name").ShortText()
	if !steps.IsArray() {
		return yield(stray(item{Value: v}, expectedTrajectory))
	}
	apart := func(value rawjson.Value) bool {
		if value.Start == subagents.Start {
			for range value.Elements() {
				return true
			}
		}
		return value.Start == steps.Start
	}
	t := transcript{
		family: atifFamily, format: named("atif"), id: usableID(m[3:]...), within: within,
		fields:    members{of: v, wanted: func(key, value rawjson.Value) bool { return !apart(value) && !closesTrajectory(key) }},
		closing:   members{of: v, wanted: func(key, value rawjson.Value) bool { return !apart(value) && closesTrajectory(key) }, closes: true},
		items:     elements(steps),
		newReader: stateless(func(c *converter, step rawjson.Value) { readStep(c, step, model) }),
		fits:      fits(v),
	}
	if !yield(t) {
		return false
	}
	for subagent := range subagents.Elements() {
		if !yieldTrajectories(subagent, t.id, yield) {
			return false
		}
	}
	return true
}

// closesTrajectory reports whether a field is written anew as steps are added.
func closesTrajectory(key rawjson.Value) bool {
	name := key.ShortText()
	return name == "final_metrics" || name == "continued_trajectory_ref" || name == "subagent_trajectories"
}

func readStep(c *converter, step rawjson.Value, model string) {
	m := step.Pick("source", "timestamp", "tool_calls", "observation", "metrics", "model_name", "is_copied_context")
	calls, results := m[2], m[3].Get("results")
	if !m[0].IsString() || calls.Exists() && !calls.IsArray() || m[3].Exists() && !m[3].IsObject() || results.Exists() && !results.IsArray() {
		c.unparsed(step, expectedStep)
		return
	}
	c.time = provider.Time(m[1])
	role, _ := provider.RoleNamed(m[0].ShortText())
	if provider.HasLooseObservation(step) {
		c.add(admission(step, "an observation names no call, so it is not read as a result"))
	}
	seq := c.emit(event.Message{Role: role}, step.Bytes())
	// A copied step was paid for in the trajectory that it came from.
	if m[4].IsObject() && !m[6].IsTrue() {
		c.emit(c.usage(cmp.Or(m[5].ShortText(), model), m[4]), nil)
	}
	for entry := range calls.Elements() {
		call := entry.Pick("tool_call_id", "function_name", "arguments")
		if call[1].TextStart(8) == "" {
			c.add(admission(entry, provider.NamelessCall))
		}
		c.call(provider.Call{ID: call[0].Scalar(), Tool: call[1].Text(), Arguments: call[2]}, seq)
	}
	for entry := range results.Elements() {
		if entry.Get("source_call_id").Exists() {
			c.result(provider.ATIFResult(entry), seq)
		}
	}
}
