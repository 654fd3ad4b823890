package simulation

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

const (
	defaultSeeds = 120
	stepsPerSeed = 100
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", defaultSeeds, "the number of seeds, each of which is one ledger's life")

	ctx = context.Background()
)

// kinds must each occur in the default seeds, or a check that needs one has become idle.
var kinds = []string{
	"embedded run", "external run", "keyed repeat", "unkeyed repeat", "retry", "repeat in doubt", "repeat of an erred write",
	"call beside a waiting call", "calls side by side", "approved effect", "long wait that was free", "wait that was charged",
	"work after an answer", "clock steps back", "crash", "close", "close under a tool", "takeover under a tool",
	"cancellation under a tool", "resume", "resume of a host", "late report", "late result", "report of an attempt given up",
	"backup", "backup under a tool", "restore", "succession", "lost effect", "lost run", "start while unsettled", "settlement",
	"left unsettled", "effect after a pause", "effect in doubt", "effect that erred", "outcome settled meanwhile",
	"approve", "reject", "cancel", "happened", "not_happened",
	"completed", "failed", "rejected", "cancelled", "ended", "budget_exhausted",
	"steps", "tool_calls", "consecutive_failures", "tokens", "wall_time", "loop",
	"breaker", "approval_expired", "ruling_refused", "call_abandoned",
}

func TestAnOracleAgreesWithTheVerdictsOnSimulatedRuns(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count = min(count, 10)
	}
	var mu sync.Mutex
	seen := map[string]int{}
	t.Run("seed", func(t *testing.T) {
		for seed := *firstSeed; seed < *firstSeed+count; seed++ {
			t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
				t.Parallel()
				s := newSimulation(t, seed)
				s.play()
				mu.Lock()
				defer mu.Unlock()
				for kind, n := range s.seen {
					seen[kind] += n
				}
			})
		}
	})
	for _, kind := range kinds {
		if t.Logf("%7d %s", seen[kind], kind); seen[kind] == 0 && count >= defaultSeeds && !t.Failed() {
			t.Errorf("no seed drew %q", kind)
		}
	}
}

// simulation is one seed. Nothing in it is concurrent, so a seed repeats exactly.
type simulation struct {
	world
	operator
	t      *testing.T
	random *rand.Rand
	seen   map[string]int
	trace  []string
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, 0)), seen: map[string]int{}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("-seed %d -seeds 1 repeats this:\n%s", seed, strings.Join(s.trace, "\n"))
		}
	})
	s.install()
	return s
}

func (s *simulation) play() {
	for range stepsPerSeed {
		s.step()
	}
	if s.unsettled {
		s.saw("left unsettled")
	}
	s.keepEvidence(s.eng.Ledger())
	s.judge()
}

func (s *simulation) step() {
	live := s.liveJobs()
	if len(live) == 0 || len(live) == 1 && s.oneIn(40) {
		s.start()
		return
	}
	j := pick(s, live...)
	switch n := s.random.IntN(100); {
	case n < 4:
		s.operate(j)
	case n < 13:
		if s.wait(); s.oneIn(2) {
			s.consult(j)
		}
	case n < 30:
		s.consult(j)
	default:
		s.move(j)
	}
}

// liveJobs returns those whose run is open, and those with a report to hand in all the same.
func (s *simulation) liveJobs() []*job {
	return slices.DeleteFunc(slices.Clone(s.jobs), func(j *job) bool { return !s.isOpen(j) && len(j.attempts) == 0 })
}

func (s *simulation) isOpen(j *job) bool {
	return j.run != 0 && !j.retired && !must(s.eng.Ledger().Head(j.run)).Sealed
}

// move lets a job's agent act once, and may crash it.
func (s *simulation) move(j *job) {
	s.beforeMove(j)
	wasOpen, act := s.isOpen(j), s.drive
	if j.external {
		act = s.host
	}
	if s.crashesIn(func() { act(j) }) {
		s.saw("crash")
		s.notef("%s crashes", j.name)
		j.forget()
	}
	if wasOpen {
		j.atMost = s.clock.mostWallTime(j)
	}
	if s.closed {
		s.open()
	}
	if compare := !s.isOpen(j) || s.oneIn(4); compare && j.driver != nil {
		s.compareWithReplay(j.driver.State())
	} else if compare && j.handle != nil {
		s.compareWithReplay(j.handle.State())
	}
}

func (s *simulation) compareWithReplay(live *projections.Run) {
	events := s.eng.Ledger().Events(live.ID, ledger.Read{SkipPayloads: true})
	replayed := must(projections.Replay(projections.Until(live.Events-1, events)))
	if got, want := string(must(json.Marshal(live))), string(must(json.Marshal(replayed))); got != want {
		s.t.Fatalf("the live state\n%s\nreplays as\n%s", got, want)
	}
}

func (s *simulation) cancel(j *job) {
	if s.isOpen(j) {
		s.notef("%s is cancelled", j.name)
		_, err := engine.Cancel(ctx, s.eng.Ledger(), j.run, "")
		testkit.Check(s.t, err)
		j.stopped = true
	}
}

func (s *simulation) modelCall() (event.Draft, uint64) {
	tokens := s.random.Uint64N(maxTokens * 5 / 4)
	return event.Draft{Body: event.ModelCall{InputTokens: tokens}}, tokens
}

func (s *simulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func pick[T any](s *simulation, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *simulation) saw(kind string) { s.seen[kind]++ }

func (s *simulation) notef(format string, args ...any) {
	s.trace = append(s.trace, fmt.Sprintf(format, args...))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
