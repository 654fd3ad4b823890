package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/engine"
)

// world is what really happened.
type world struct {
	clock   clock
	jobs    []*job
	orders  []*order
	effects []*effect
	// unsettled says that runs may have been lost, and that the operator has not accounted for them.
	unsettled bool
}

// job is one task of an agent. It has one run, unless a restore loses that and the agent starts it again.
type job struct {
	name      string
	external  bool
	requester string
	// outlivesRejection is as in [engine.Hosting].
	outlivesRejection bool
	// retired says that its run is in a ledger that has a successor.
	retired bool
	orders  []*order
	facts

	// driver or handle is the agent's hold on the run, if it has one. calls and attempts are what a host remembers.
	driver   *engine.Run
	handle   *engine.External
	calls    []hosted
	attempts []*attempt
	// mustResume says that the last host is gone.
	mustResume bool
}

// facts are what a restore takes back. Their slices only grow, so a copy is a snapshot.
type facts struct {
	run uint64
	timesheet
	approvals []signature
	// rejected, doubted and repeatsErred hold idempotency keys, and begun one for each attempt.
	rejected, doubted, repeatsErred, begun []string
	// erred holds the unkeyed payments that reported a failure, and may have had their effect.
	erred  []*order
	tokens uint64
	// stopped says that somebody has ended the run, and paused that no approver has signed since a restore.
	stopped, paused, wasPaused bool

	// told holds the receipts that the agent got as the result of an unkeyed call.
	told []string
	// handedIn holds the receipts that the engine took from a tool.
	handedIn []string
	// lateCalls holds the keys of the calls that reported after the run's end. strays counts the reports of attempts given up.
	lateCalls []string
	strays    int
}

type signature struct {
	person, key string
	expires     time.Time
}

// forget is the end of the agent's process.
func (j *job) forget() {
	j.driver, j.handle, j.mustResume = nil, nil, true
	j.giveUp(func(*attempt) bool { return true })
}

// order is one action that an agent wants, perhaps several times over.
type order struct {
	job  *job
	tool string
	// key is empty for an order that is asked for without one.
	key string
	arguments
	// wanted is how many effects the agent has asked for.
	wanted int
}

type arguments struct {
	Order   int `json:"order"`
	Account int `json:"account"`
	Sum     int `json:"sum"`
}

func (o *order) String() string {
	return fmt.Sprintf("%s %s%+v key %q", o.job.name, o.tool, o.arguments, o.key)
}

func (o *order) writes() bool { return o.tool != "look" }

// effect is a change that a tool made.
type effect struct {
	order        *order
	key, receipt string
	// lost says that a restore went back to before it.
	lost bool
}

// nextOrder draws a new order, or one that the agent has asked for before.
func (s *simulation) nextOrder(j *job) (o *order, repeated bool) {
	if len(j.erred) > 0 && s.oneIn(2) {
		return pick(s, j.erred...), true
	}
	if len(j.orders) > 0 && s.oneIn(3) {
		if o = j.orders[len(j.orders)-1]; s.oneIn(3) {
			o = pick(s, j.orders...)
		}
		if o.key == "" {
			s.saw("unkeyed repeat")
		} else {
			s.saw("keyed repeat")
		}
		return o, true
	}
	o = &order{job: j, tool: pick(s, "pay", "pay", "pay", "set", "set", "look", "look", "look"), wanted: 1}
	sum := pick(s, 1, 1, 1, 1, onePerson, onePerson, twoPeople, tooMuch)
	o.arguments = arguments{Order: len(s.orders), Account: ownAccount, Sum: sum}
	switch s.random.IntN(30) {
	case 0:
		o.Account++
	case 1:
		o.tool = "unknown"
	}
	if s.oneIn(2) {
		o.key = fmt.Sprint("order-", o.Order)
	}
	s.orders, j.orders = append(s.orders, o), append(j.orders, o)
	return o, false
}

func (s *simulation) orderOf(text json.RawMessage) *order {
	var a arguments
	if err := json.Unmarshal(text, &a); err != nil {
		panic(err)
	}
	return s.orders[a.Order]
}

// effectUnder returns the latest effect under an idempotency key, or nil.
func (w *world) effectUnder(key string) *effect {
	for _, e := range slices.Backward(w.effects) {
		if e.key == key {
			return e
		}
	}
	return nil
}
