package importer

import (
	linked "container/list"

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
