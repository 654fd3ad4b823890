package findings

import (
	"iter"
	"strings"

	"github.com/docket-ledger/docket/event"
)

// aim is what an intent announces.
type aim struct {
	from, to target
	hidden   bool
}

type intent struct {
	*fact
	// turn is its place among the run's intents and actions.
	turn   uint64
	group  *group
	closed bool
}

// group holds the open intents of one aim and one process, so that an action settles them all in one step.
type group struct {
	aim aim
	// owner is nil for any process.
	owner *process
	// intents is in order of time, and its first and last are open.
	intents []*intent
	// actedOn is the turn of the latest action that it covered.
	actedOn uint64
}

type (
	ends    struct{ prefix, suffix string }
	lengths struct{ prefix, suffix int }
	owners  map[*process]*group
)

// index holds the open intents of one kind under the fixed ends of their targets,
// so that an action is compared only with those that are likely to cover it.
type index struct {
	byEnds map[ends]map[aim]owners
	// globs counts the aims that are globs, by the lengths of their ends.
	globs map[lengths]int
	// hiddenAction is the turn of the latest action whose target cannot be read.
	hiddenAction uint64
}

func (a aim) place() (ends, lengths) {
	prefix, suffix := a.from.ends()
	return ends{prefix, suffix}, lengths{len(prefix), len(suffix)}
}

func (x *index) add(i *intent, a aim, owner *process) {
	key, shape := a.place()
	if x.byEnds[key] == nil {
		x.byEnds[key] = map[aim]owners{}
	}
	if x.byEnds[key][a] == nil {
		if x.byEnds[key][a] = (owners{}); a.from.glob != "" {
			x.globs[shape]++
		}
	}
	groups := x.byEnds[key][a]
	if groups[owner] == nil {
		groups[owner] = &group{aim: a, owner: owner}
	}
	i.group = groups[owner]
	i.group.intents = append(i.group.intents, i)
}

func (x *index) remove(i *intent) {
	i.closed = true
	g := i.group
	for len(g.intents) > 0 && g.intents[0].closed {
		g.intents = g.intents[1:]
	}
	for len(g.intents) > 0 && g.intents[len(g.intents)-1].closed {
		g.intents = g.intents[:len(g.intents)-1]
	}
	if len(g.intents) > 0 {
		return
	}
	key, shape := g.aim.place()
	aims := x.byEnds[key]
	if delete(aims[g.aim], g.owner); len(aims[g.aim]) > 0 {
		return
	}
	if delete(aims, g.aim); len(aims) == 0 {
		delete(x.byEnds, key)
	}
	if g.aim.from.glob != "" {
		if x.globs[shape]--; x.globs[shape] == 0 {
			delete(x.globs, shape)
		}
	}
}

// candidates yields the aims whose ends fit a name. One may come twice.
func (x *index) candidates(name string) iter.Seq2[aim, owners] {
	return func(yield func(aim, owners) bool) {
		keys := []ends{{prefix: name}}
		for shape := range x.globs {
			if max(shape.prefix, shape.suffix) <= len(name) {
				keys = append(keys, ends{name[:shape.prefix], name[len(name)-shape.suffix:]})
			}
		}
		for _, key := range keys {
			for a, groups := range x.byEnds[key] {
				if !yield(a, groups) {
					return
				}
			}
		}
	}
}

// anyProcess stands for the distance of an intent that names no process.
const anyProcess = 4

// above yields the groups whose owner is p or an ancestor, each with its distance.
// It walks the shorter of p's ancestors and the groups.
func (groups owners) above(t *tree, p *process) iter.Seq2[*group, int] {
	return func(yield func(*group, int) bool) {
		if g := groups[nil]; g != nil && !yield(g, anyProcess) {
			return
		}
		if t.place(p); p.depth < len(groups) {
			for up, distance := p, 0; up != nil; up, distance = up.parent, distance+1 {
				if g := groups[up]; g != nil && !yield(g, distance) {
					return
				}
			}
			return
		}
		for owner, g := range groups {
			if owner == nil {
				continue
			}
			if distance, descends := t.distance(owner, p); descends && !yield(g, distance) {
				return
			}
		}
	}
}

// describe returns a deed in words, such as: file delete "/tmp/a".
func describe(kind event.ActionKind, text event.Activity) string {
	words := strings.ReplaceAll(string(kind), "_", " ")
	if text.Target != "" {
		words += " " + quote(text.Target)
	}
	if text.To != "" {
		words += " to " + quote(text.To)
	}
	return words
}
