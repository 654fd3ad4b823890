package findings

import (
	"slices"

	"github.com/docket-ledger/docket/event"
)

// process is one life of a pid.
type process struct {
	parent    *process
	recorded  bool
	ppid      uint64
	hasHeirs  bool
	placement int // the tree's shape for which depth and jump were worked out
	depth     int
	// jump is an ancestor, chosen so that any other is a logarithmic number of steps away.
	jump *process
}

// tree tells who descends from whom.
type tree struct {
	byPID map[uint64]*process
	// shape changes when a process that has children turns out to have a parent.
	shape int
}

func (t *tree) process(pid uint64) *process {
	if t.byPID[pid] == nil {
		t.byPID[pid] = &process{}
	}
	return t.byPID[pid]
}

func (t *tree) record(body event.Process) {
	child := t.process(body.PID)
	switch {
	case body.Reused || child.recorded && child.ppid != body.PPID:
		child = &process{}
		t.byPID[body.PID] = child
	case child.recorded:
		return
	}
	child.recorded, child.ppid = true, body.PPID
	parent := t.process(body.PPID)
	if _, loops := t.distance(child, parent); loops || body.PPID == 0 {
		return
	}
	if child.parent, child.placement, parent.hasHeirs = parent, 0, true; child.hasHeirs {
		t.shape++
	}
}

// foresee takes each pid's first record ahead of its time, since a source may
// learn a process's parent only after it has seen the process act.
func (t *tree) foresee(facts []*fact) {
	firstParent, reused := map[uint64]uint64{}, map[uint64]bool{}
	for _, f := range facts {
		body, isProcess := f.body.(event.Process)
		if !isProcess {
			continue
		}
		ppid, known := firstParent[body.PID]
		if body.Reused || known && ppid != body.PPID {
			reused[body.PID] = true
		} else if !known && f.sourced && !reused[body.PID] && !reused[body.PPID] {
			t.record(body)
		}
		if !known {
			firstParent[body.PID] = body.PPID
		}
	}
}

// place brings depth and jump up to date, for p and its ancestors.
func (t *tree) place(p *process) {
	var stale []*process
	for ; p != nil && p.placement != t.shape; p = p.parent {
		stale = append(stale, p)
	}
	for _, p := range slices.Backward(stale) {
		p.placement, p.depth, p.jump = t.shape, 0, p
		if up := p.parent; up != nil {
			p.depth, p.jump = up.depth+1, up
			if up.depth-up.jump.depth == up.jump.depth-up.jump.jump.depth {
				p.jump = up.jump.jump
			}
		}
	}
}

// distance counts the generations from ancestor down to p, if p is it or descends from it.
func (t *tree) distance(ancestor, p *process) (generations int, descends bool) {
	if ancestor == p || !ancestor.hasHeirs {
		return 0, ancestor == p
	}
	t.place(ancestor)
	t.place(p)
	generations = p.depth - ancestor.depth
	for p.depth > ancestor.depth {
		if p.jump.depth >= ancestor.depth {
			p = p.jump
		} else {
			p = p.parent
		}
	}
	return generations, p == ancestor
}
