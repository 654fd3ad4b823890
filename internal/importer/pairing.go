package importer

import "github.com/docket-ledger/docket/internal/chat"

// openCalls holds the numbers of the unanswered calls. Sources reuse their ids,
// so a result answers the oldest with its id; the later ones are kept apart, being rare.
type openCalls struct {
	oldest map[callKey]uint64
	later  map[callKey][]uint64
}

// callKey is a hash, so that long ids take no more memory than short ones.
type callKey = group

func keyOf(call chat.Call) callKey {
	if call.ByName {
		return groupNamed("tool " + call.Tool)
	}
	return groupNamed("id " + call.ID)
}

func (o openCalls) add(call chat.Call, seq uint64) {
	key := keyOf(call)
	if _, open := o.oldest[key]; open {
		o.later[key] = append(o.later[key], seq)
	} else {
		o.oldest[key] = seq
	}
}

// answer closes a call and returns its number, or 0 if none is open in this run.
func (o openCalls) answer(call chat.Call) uint64 {
	key := keyOf(call)
	seq := o.oldest[key]
	if later := o.later[key]; len(later) > 0 {
		o.oldest[key], o.later[key] = later[0], later[1:]
	} else {
		delete(o.oldest, key)
		delete(o.later, key)
	}
	return seq
}
