package findings

import (
	"fmt"
	"math"
	"time"

	"github.com/docket-ledger/docket/event"
)

// correlation matches actions with intents, and finds unexpected_action and intent_without_action.
type correlation struct {
	*tally
	tree  tree
	kinds map[event.ActionKind]*index
	turn  uint64

	// The open intents, by what closes them. timed is oldest first.
	timed   []*intent
	ofCalls map[*call][]*intent
	lasting []*intent
}

func newCorrelation(t *tally) correlation {
	return correlation{
		tally: t, tree: tree{byPID: map[uint64]*process{}, shape: 1},
		kinds: map[event.ActionKind]*index{}, ofCalls: map[*call][]*intent{},
	}
}

func (c *correlation) index(kind event.ActionKind) *index {
	if c.kinds[kind] == nil {
		c.kinds[kind] = &index{byEnds: map[ends]map[aim]owners{}, globs: map[lengths]int{}}
	}
	return c.kinds[kind]
}

func (c *correlation) advance(now time.Time) {
	for len(c.timed) > 0 && now.Sub(c.timed[0].at) > c.limits.IntentWindow {
		c.close(c.timed[:1], "within "+seconds(c.limits.IntentWindow))
		c.timed = c.timed[1:]
	}
}

func (c *correlation) apply(f *fact) {
	c.turn++
	switch body := f.body.(type) {
	case event.Process:
		c.tree.record(body)
	case event.Intent:
		c.announce(f, body)
	case event.SystemAction:
		c.act(f, body)
	case event.RunSealed:
		const when = "before the run was sealed"
		c.close(c.timed, when)
		c.close(c.lasting, when)
		for _, intents := range c.ofCalls {
			c.close(intents, when)
		}
		c.timed, c.lasting, c.ofCalls = nil, nil, map[*call][]*intent{}
	}
	if f.ends {
		c.close(c.ofCalls[f.call], "during its tool call")
		delete(c.ofCalls, f.call)
	}
}

func (c *correlation) announce(f *fact, body event.Intent) {
	var owner *process
	if body.PID != 0 {
		owner = c.tree.process(body.PID)
	}
	i := &intent{fact: f, turn: c.turn}
	c.index(body.Kind).add(i, aim{newTarget(body, f.text.Target), newTarget(body, f.text.To), f.hidden}, owner)
	switch {
	case f.call != nil:
		c.ofCalls[f.call] = append(c.ofCalls[f.call], i)
	case body.Lasting:
		c.lasting = append(c.lasting, i)
	default:
		c.timed = append(c.timed, i)
	}
}

func (c *correlation) close(intents []*intent, when string) {
	for _, i := range intents {
		body, _ := i.body.(event.Intent)
		x := c.index(body.Kind)
		x.remove(i)
		switch {
		case i.hidden && i.group.actedOn > i.turn, i.group.actedOn < i.turn && x.hiddenAction > i.turn:
			c.cannotJudge(i.fact, IntentWithoutAction)
		case i.group.actedOn > i.turn:
		case i.call != nil && !i.call.ran: // the gate kept it from happening
		default:
			c.report(IntentWithoutAction, i.mark, fmt.Sprintf("%s was announced, and not seen %s", describe(body.Kind, i.text), when))
		}
	}
}

func (c *correlation) act(f *fact, body event.SystemAction) {
	x, actor := c.index(body.Kind), c.tree.process(body.PID)
	// unknown says that a payload which cannot be read might explain the action.
	unknown := f.hidden && len(x.byEnds) > 0
	if unknown {
		x.hiddenAction = c.turn
	}
	for g := range x.byEnds[ends{}][aim{hidden: true}].above(&c.tree, actor) {
		g.actedOn, unknown = c.turn, true
	}
	switch match := c.bestMatch(x, f, body); {
	case match.Strength > 0:
		c.matches = append(c.matches, match)
	case unknown:
		c.cannotJudge(f, UnexpectedAction)
	case body.Failed:
		c.report(UnexpectedAction, f.mark, fmt.Sprintf("no intent explains %s, which process %d tried in vain", describe(body.Kind, f.text), body.PID))
	default:
		c.report(UnexpectedAction, f.mark, fmt.Sprintf("no intent explains %s by process %d", describe(body.Kind, f.text), body.PID))
	}
}

// bestMatch settles every open intent that covers an action, and returns the strongest, or of equals the latest.
func (c *correlation) bestMatch(x *index, f *fact, body event.SystemAction) Match {
	best := Match{Action: f.seq, Kind: body.Kind, Target: f.text.Target, At: f.at, Failed: body.Failed}
	from, to := canonical(body.Kind, f.text.Target), canonical(body.Kind, f.text.To)
	for a, groups := range x.candidates(from) {
		agreement := a.agreement(from, to)
		if agreement == 0 {
			continue
		}
		for g, distance := range groups.above(&c.tree, c.tree.process(body.PID)) {
			g.actedOn = c.turn
			latest := g.intents[len(g.intents)-1]
			delay := f.at.Sub(latest.at)
			if s := c.strength(agreement, distance, delay); s > best.Strength || s == best.Strength && latest.seq > best.Intent {
				best.Intent, best.Strength, best.DelayMS = latest.seq, s, delay.Milliseconds()
			}
		}
	}
	return best
}

func (a aim) agreement(from, to string) float64 {
	// An intent that leaves a rename's new path open agrees as the widest glob would.
	const open = 0.5
	switch agreement := a.from.agreement(from); {
	case a.to.text != "":
		return min(agreement, a.to.agreement(to))
	case to != "":
		return min(agreement, open)
	default:
		return agreement
	}
}

// strength has three decimals, and is never 0.
func (c *correlation) strength(agreement float64, distance int, delay time.Duration) float64 {
	nearness := 4 / float64(4+distance)
	promptness := 1 - min(float64(delay)/float64(c.limits.IntentWindow), 1)/2
	return max(math.Round(1000*agreement*nearness*promptness), 1) / 1000
}
