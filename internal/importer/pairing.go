package importer

import (
	linked "container/list"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
)

// openCalls holds the unanswered calls. Each waits, oldest first, in a queue for every way in which a result may name it.
type openCalls map[callKey]*linked.List

// callKey is a hash, so that long ids take no more memory than short ones.
type callKey = group

type openCall struct {
	seq    uint64
	keys   [3]callKey
	places [3]*linked.Element
}

func byID(id string) callKey     { return groupNamed("id " + id) }
func byTool(tool string) callKey { return groupNamed("tool " + tool) }

// byBoth is for a result that names an id which the call was not given.
func byBoth(id, tool string) callKey { return groupNamed("both " + id + "\x00" + tool) }

func (o openCalls) add(call provider.Call, seq uint64) {
	c := &openCall{seq: seq, keys: [3]callKey{byID(call.ID), byTool(call.Tool), byBoth(call.ID, call.Tool)}}
	for i, key := range c.keys {
		if o[key] == nil {
			o[key] = linked.New()
		}
		c.places[i] = o[key].PushBack(c)
	}
}

func (o openCalls) has(call provider.Call) bool { return o[byID(call.ID)] != nil }

// answer closes the oldest call that a result fits, since sources reuse their ids. It returns the call's
// number, which is 0 if an earlier run holds it.
func (o openCalls) answer(of provider.Call) (seq uint64, paired bool) {
	var queue *linked.List
	if of.ID == "" && of.Tool != "" {
		queue = o[byTool(of.Tool)]
	} else if queue = o[byID(of.ID)]; queue == nil && of.Tool != "" {
		queue = o[byBoth("", of.Tool)]
	}
	if queue == nil {
		return 0, false
	}
	c, _ := queue.Front().Value.(*openCall)
	for i, key := range c.keys {
		if o[key].Remove(c.places[i]); o[key].Len() == 0 {
			delete(o, key)
		}
	}
	return c.seq, true
}

// pairing finds a run in which nothing pairs. Its calls and results are then more likely misread than unanswered.
type pairing struct {
	calls, pairs uint64
	// answered says that a model has spoken.
	answered bool
	// passed counts the times that the conversation went on after a call, and passedCalls the calls up to the last.
	passed, passedCalls uint64
	// whole reads ahead, and gives the counts of the transcript up to its first pair. It is nil while it does.
	whole    func() pairing
	admitted bool
}

// nothingPairsAtResult is told of a result that answers no call. It reports true once at most.
func (p *pairing) nothingPairsAtResult() bool {
	return p.nothingPairs() && (p.answered || p.whole().calls > 0) && p.admit()
}

// nothingPairsAtMessage is told of each message. One call that a person cut short proves nothing, so it waits for a second.
func (p *pairing) nothingPairsAtMessage(m provider.Message) bool {
	p.answered = p.answered || m.Role == event.RoleAssistant
	if m.Role == "" || m.Role == event.RoleAssistant || m.Has(provider.ResultPart) || p.calls == p.passedCalls {
		return false
	}
	p.passed, p.passedCalls = p.passed+1, p.calls
	return p.passed > 1 && p.nothingPairs() && p.admit()
}

func (p *pairing) nothingPairs() bool { return p.pairs == 0 && p.whole != nil && p.whole().pairs == 0 }

func (p *pairing) admit() (first bool) {
	first, p.admitted = !p.admitted, true
	return first
}
