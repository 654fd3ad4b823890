package page

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
)

// The picture's geometry, in the units of its viewBox.
const (
	plotLeft, plotWidth    = 104, 836
	laneHeight, axisHeight = 24, 34
	stripWidth             = 200
	maxTicks               = 6
)

type lane int

const (
	runLane lane = iota
	messageLane
	toolLane
	gateLane
	peopleLane
	cycleLane
	stepLane
	intentLane
	actionLane
	otherLane
	findingLane
	breachLane
	stripLane
)

var laneNames = [...]string{"Run", "Messages", "Tool calls", "Gate", "People", "Cycles", "Steps", "Intents", "Actions", "Other", "Findings", "Breaches"}

// picture shows a run's events in lanes, evenly spaced in order of time, so that a long wait hides nothing.
type picture struct {
	Run           uint64
	Height, Floor int
	Lanes         []laneView
	Ticks         []tick
	// Strip is the same in one small line.
	Strip []stroke
}

type stroke struct{ Tone, Path string }

type laneView struct {
	Name  string
	Y     int
	Bars  []bar
	Marks []dot
}

type bar struct{ X, Width int }

type dot struct {
	X    int
	Tone string
	Seq  uint64
	Type string
}

type tick struct {
	X            int
	Event, Clock string
}

// spot is where something is drawn. A long run would draw on each many times.
type spot struct {
	lane
	tone     string
	from, to int
}

type canvas struct {
	lanes [len(laneNames)]laneView
	strip map[string]string
	taken map[spot]bool
}

// take reports whether a spot was still free.
func (c *canvas) take(s spot) bool {
	free := !c.taken[s]
	c.taken[s] = true
	return free
}

func (c *canvas) mark(where lane, d dot) {
	if c.take(spot{lane: where, tone: d.Tone, from: d.X / 3}) {
		c.lanes[where].Marks = append(c.lanes[where].Marks, d)
	}
}

func draw(r *run) picture {
	events := inOrderOfTime(r)
	at := func(i, width int) int { return (2*i + 1) * width / (2 * len(events)) }
	c, open := canvas{strip: map[string]string{}, taken: map[spot]bool{}}, map[any]int{}
	for i, e := range events {
		where, d := laneOf(e.Body), dot{plotLeft + at(i, plotWidth), toneOf(e.Body), e.Seq, e.Body.Type()}
		if where == peopleLane && r.Mode != event.Governed {
			where, d.Tone = otherLane, "plain" // nobody has checked that a person signed
		}
		if r.breaches[e.Seq] != nil {
			d.Tone = "failure"
		}
		c.mark(where, d)
		if severity := r.severityAt(e.Seq); severity != "" {
			d.Tone = string(severity)
			c.mark(findingLane, d)
		}
		if r.breaches[e.Seq] != nil {
			d.Tone = "breach"
			c.mark(breachLane, d)
		}
		if x := at(i, stripWidth); c.take(spot{lane: stripLane, tone: d.Tone, from: x}) {
			c.strip[d.Tone] += fmt.Sprintf("M%d 0v14", x)
		}
		if key, begins := spanOf(e); begins {
			open[key] = d.X
		} else if from, ends := open[key]; ends {
			if delete(open, key); d.X > from && c.take(spot{lane: where, from: from, to: d.X}) {
				c.lanes[where].Bars = append(c.lanes[where].Bars, bar{from, d.X - from})
			}
		}
	}
	p := c.picture(r.ID)
	var clock string
	for i := 0; i < len(events); i += (len(events) + maxTicks - 1) / maxTicks {
		t := tick{X: plotLeft + at(i, plotWidth), Event: fmt.Sprint("event ", events[i].Seq)}
		if when, known := r.timeOf(events[i]); known {
			t.Clock = changed(&clock, when.Format(time.TimeOnly))
		}
		p.Ticks = append(p.Ticks, t)
	}
	return p
}

// picture leaves out the empty lanes, and puts what stands out on top.
func (c *canvas) picture(run uint64) picture {
	p := picture{Run: run}
	for where, l := range c.lanes {
		if len(l.Marks) > 0 {
			slices.SortStableFunc(l.Marks, func(a, b dot) int { return slices.Index(tones, a.Tone) - slices.Index(tones, b.Tone) })
			l.Name, l.Y = laneNames[where], p.Floor+laneHeight/2
			p.Lanes, p.Floor = append(p.Lanes, l), p.Floor+laneHeight
		}
	}
	for _, tone := range tones {
		if path := c.strip[tone]; path != "" {
			p.Strip = append(p.Strip, stroke{tone, path})
		}
	}
	p.Height = p.Floor + axisHeight
	return p
}

// inOrderOfTime keeps an event with no time of its own after the one before it, and the opening and the seal at the ends.
func inOrderOfTime(r *run) []event.Event {
	if !r.Sourced || len(r.History) < 3 {
		return r.History
	}
	events, times := slices.Clone(r.History), map[uint64]time.Time{}
	inner := events[1:]
	if r.Sealed {
		inner = inner[:len(inner)-1]
	}
	var last time.Time
	for _, e := range inner {
		if at, known := r.timeOf(e); known {
			last = at
		}
		times[e.Seq] = last
	}
	slices.SortStableFunc(inner, func(a, b event.Event) int { return times[a.Seq].Compare(times[b.Seq]) })
	return events
}

func laneOf(body event.Body) lane {
	switch body.(type) {
	case event.RunOpened, event.RunSealed, event.RunResumed, event.FingerprintKey, event.RunnerStarted, event.RunnerStopped, event.Incarnation:
		return runLane
	case event.Message, event.ModelCall, event.Context, event.ModelBreaker:
		return messageLane
	case event.ToolCall, event.ToolResult, event.Dispatch, event.Doubt, event.CallAbandoned, event.SandboxRun:
		return toolLane
	case event.Decision, event.ApprovalExpired, event.Breaker, event.SandboxDenied, event.Poll, event.Argument, event.Vote, event.Tally:
		return gateLane
	case event.Ruling, event.RulingRefused:
		return peopleLane
	case event.CycleStarted, event.CycleFinished:
		return cycleLane
	case event.StepStarted, event.StepFinished, event.StepSkipped, event.Heartbeat, event.Command:
		return stepLane
	case event.Intent:
		return intentLane
	case event.SystemAction, event.Process, event.ObservationLost:
		return actionLane
	}
	return otherLane
}

// tones are the classes of marks, the least striking first.
var tones = strings.Fields("plain work person failure info warning error breach")

func toneOf(body event.Body) string {
	failed := false
	switch body := body.(type) {
	case event.Ruling:
		return "person"
	case event.Message:
		if body.Role != event.RoleAssistant {
			return "plain"
		}
	case event.ToolResult:
		failed = !body.Status.Succeeded()
	case event.Command:
		failed = body.ExitCode != nil && *body.ExitCode != 0
	case event.Decision:
		failed = body.Outcome == event.Halt
	case event.SystemAction:
		failed = body.Failed
	case event.Doubt, event.CallAbandoned, event.RulingRefused, event.SandboxDenied, event.ReadError, event.ObservationLost, event.Unparsed:
		failed = true
	case event.ToolCall, event.Dispatch, event.StepStarted, event.StepFinished, event.Intent:
	default:
		return "plain"
	}
	if failed {
		return "failure"
	}
	return "work"
}

// spanOf returns what ties the two ends of a bar together, or nil.
func spanOf(e event.Event) (key any, begins bool) {
	switch body := e.Body.(type) {
	case event.ToolCall:
		return e.Seq, true
	case event.ToolResult:
		return body.Call, false
	case event.CycleStarted:
		return event.CycleFinished(body), true
	case event.CycleFinished:
		return body, false
	case event.StepStarted, event.StepFinished:
		if a, readable := e.Activity(); readable {
			return [2]string{a.Step, a.Item}, body == event.StepStarted{}
		}
	}
	return nil, false
}
