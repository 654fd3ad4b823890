package cmdline

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/shadow"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/verify"
)

// Demands are the flags that say what an auditor asks of evidence, beside the trust file.
type Demands struct {
	// AllowCompact is also for a command that has no such flag.
	AllowCompact bool

	from, anchor, conduct, custody         string
	requireAll, requireSealed, allowErased bool
}

// AddTo defines the flags.
func (d *Demands) AddTo(flags *pflag.FlagSet) {
	flags.StringVar(&d.from, "from", "", "demand that the evidence extends this earlier `CHECKPOINT`")
	flags.StringVar(&d.conduct, "require-conduct", "",
		"demand at least this `LEVEL`: not-judged, as-recorded, lawful-as-declared or lawful")
	flags.StringVar(&d.custody, "require-key", "", "demand at least this `CUSTODY` of the log key: tpm-claimed or tpm-proved")
	flags.StringVar(&d.anchor, "anchor", "",
		"the `FILE` that shows evidence under a revoked key to be a prefix of a trusted checkpoint")
	flags.BoolVar(&d.requireAll, "require-all", false, "demand proof that no run is missing")
	flags.BoolVar(&d.requireSealed, "require-sealed", false, "demand that every run has ended")
	flags.BoolVar(&d.allowErased, "allow-erased", false, "accept runs whose conduct falls short only through an erasure on record")
	flags.BoolVar(&d.AllowCompact, "allow-compact", false, "accept a capsule that cannot exclude a second version of its runs")
}

// Given reports whether any of the flags is set.
func (d *Demands) Given() bool { return *d != Demands{} }

// Files returns the paths that Options reads. One that is not given is empty.
func (d *Demands) Files() []string { return []string{d.from, d.anchor} }

// Options returns those of a full verifier that makes the demands.
func (d *Demands) Options() (options verify.Options, err error) {
	options = verify.Options{
		Judge: gate.NewJudge(), Proofs: shadow.Verifier{},
		RequireConduct: verify.Conduct(d.conduct), RequireKey: verify.Custody(d.custody),
		RequireAll: d.requireAll, RequireSealed: d.requireSealed, AllowErased: d.allowErased, AllowCompact: d.AllowCompact,
	}
	if options.Anchor, err = ReadOptional(d.anchor); err != nil {
		return options, err
	}
	options.From, err = ReadOptional(d.from)
	return options, err
}

// ReadOptional reads the small file that a flag names, if it names one.
func ReadOptional(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	return output.ReadSmallFile(path)
}

// RefuseEmpty fails if a flag was given an empty value, since an unset shell variable must not switch a check off.
func RefuseEmpty(flags *pflag.FlagSet, except ...string) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if err == nil && flag.Value.String() == "" && !slices.Contains(except, flag.Name) {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}
