package simulation

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/signer"
)

// operator runs the engine, and keeps its backups and its evidence.
type operator struct {
	root, dir string
	config    engine.Config
	eng       *engine.Engine
	closed    bool
	backup    *backup
	// evidence has one entry for each ledger: the first, and its successors.
	evidence []evidence
	// restored says that the present ledger has gone on from a backup.
	restored bool
}

type backup struct {
	file []byte
	// guard is a copy of the guard at that time. It stands for a guard that no later checkpoint has reached.
	guard string
	// facts, by job, and effects say how far the world had come.
	facts   []facts
	effects int
}

func (s *simulation) install() {
	s.root = s.t.TempDir()
	s.dir = s.newFolder()
	s.config = engine.Config{
		Policy: policy, Tools: s.tools(), GateKey: must(signer.Generate(signer.Ed25519)),
		Ledger: ledger.Options{Key: must(signer.Generate(signer.Ed25519)), Now: s.clock.read},
	}
	s.open()
	s.t.Cleanup(func() { _ = s.eng.Close() })
}

func (s *simulation) newFolder() string { return must(os.MkdirTemp(s.root, "")) }

func (s *simulation) open() { s.eng, s.closed = must(engine.Open(s.dir, s.config)), false }

// close ends the embedded agents with the engine. The hosts of external runs live on.
func (s *simulation) close() {
	s.notef("the engine closes")
	testkit.Check(s.t, s.eng.Close())
	s.closed = true
	for _, j := range s.jobs {
		j.driver, j.handle = nil, nil
	}
}

func (s *simulation) operate(j *job) {
	switch n := s.random.IntN(10); {
	case n < 2:
		s.saw("close")
		if s.close(); s.oneIn(3) {
			s.pass(false)
		}
		s.open()
	case n < 3:
		s.cancel(j)
	case s.backup == nil || n < 6:
		s.backUp()
	case s.oneIn(4):
		s.succeed()
	default:
		s.restore()
	}
}

func (s *simulation) backUp() {
	s.saw("backup")
	s.notef("a backup is made")
	var file bytes.Buffer
	must(s.eng.Ledger().Backup(ctx, &file))
	s.backup = &backup{file: file.Bytes(), guard: s.copyOf(s.guard()), effects: len(s.effects)}
	for _, j := range s.jobs {
		s.backup.facts = append(s.backup.facts, j.facts)
	}
}

func (s *simulation) guard() string { return filepath.Join(s.dir, "guard") }

func (s *simulation) copyOf(folder string) string {
	copied := s.newFolder()
	testkit.Check(s.t, os.CopyFS(copied, os.DirFS(folder)))
	return copied
}

// loseMachine restores the backup under a guard. All agents go with the machine, and so does what they did since.
func (s *simulation) loseMachine(guard string) ledger.Restored {
	s.dir = s.newFolder()
	testkit.Check(s.t, os.CopyFS(s.guard(), os.DirFS(guard)))
	restored := must(ledger.Restore(ctx, s.dir, bytes.NewReader(s.backup.file), ledger.Setup{}, s.config.Ledger))
	s.notef("the backup is restored, read-only: %v", restored.ReadOnly)
	for _, e := range s.effects[s.backup.effects:] {
		e.lost = true
	}
	for i, j := range s.jobs {
		if j.retired {
			continue
		}
		if j.facts = (facts{}); i < len(s.backup.facts) {
			j.facts = s.backup.facts[i]
		}
		if j.run == 0 {
			s.saw("lost run")
		}
		j.forget()
		j.loseOutcomes()
		j.calls, j.attempts, j.idle, j.paused, j.wasPaused = nil, nil, 0, j.run != 0, j.run != 0
	}
	s.unsettled = true
	return restored
}

func (s *simulation) restore() {
	s.saw("restore")
	s.close()
	testkit.Check(s.t, s.loseMachine(s.backup.guard).ReadOnly)
	s.restored = true
	s.open()
}

// succeed restores under the latest guard. If that has seen more than the backup, a new ledger must take over.
func (s *simulation) succeed() {
	s.close()
	if s.loseMachine(s.guard()).ReadOnly == nil {
		s.restored = true
		s.open()
		return
	}
	s.saw("succession")
	old, options := s.dir, s.config.Ledger
	options.ReadOnly = true
	readOnly := must(ledger.Open(old, options))
	s.restored = false
	s.keepEvidence(readOnly)
	testkit.Check(s.t, readOnly.Close())
	for _, j := range s.jobs {
		j.retired = j.run != 0
	}
	s.dir, s.backup = s.newFolder(), nil
	testkit.Check(s.t, must(ledger.Create(s.dir, ledger.Setup{Succeeds: old}, s.config.Ledger)).Close())
	s.open()
}

func (s *simulation) settle() {
	s.saw("settlement")
	s.close()
	s.notef("the operator settles")
	testkit.Check(s.t, ledger.SettleRestore(s.dir, "the bank's statement was read", s.config.Ledger))
	s.unsettled = false
	s.open()
}

// jobsIn returns the jobs whose run is in the present ledger.
func (s *simulation) jobsIn() []*job {
	return slices.DeleteFunc(slices.Clone(s.jobs), func(j *job) bool { return j.retired || j.run == 0 })
}
