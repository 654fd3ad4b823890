package engine_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/shadow"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/verify"
)

var (
	prover = sync.OnceValue(func() *shadow.Prover { return must(shadow.Setup()) })
	hidden = engine.Hidden()
)

// Whatever must stay out of the record has this word in it, or is the amount.
const (
	secretWord, secretAmount = "Zanzibar", "7654321"
	secretCall               = `{"cents":` + secretAmount + `,"to":"` + secretWord + `"}`
)

func shadowPolicy(rules string) string {
	return fmt.Sprintf("shadow: {circuit: %s, key: %s, amount: cents, limits: {pay: 9000000, wire: 100}, rules: %s}\n",
		shadow.Circuit, base64.StdEncoding.EncodeToString(prover().VerifyingKey()), rules)
}

// hidingFixture may hide "pay", and "wire", which the edits do not touch.
func hidingFixture(t *testing.T, rules, policy string, edits ...func(*fixture, *engine.Tool)) *fixture {
	return newFixture(t, shadowPolicy(rules)+policy, append(edits, func(f *fixture, _ *engine.Tool) {
		if f.config.Shadow == nil {
			f.config.Shadow = &engine.Shadow{Prover: prover(), Secret: []byte("thirty-two bytes, for tests only")}
		}
		f.config.Tools = append(f.config.Tools, engine.Tool{Name: "wire", Capabilities: []string{"bank"}, Run: f.invoke, Backoff: time.Microsecond})
	})...)
}

func (f *fixture) wantProved(selection ledger.Selection, pins string, want verify.Conduct) {
	f.t.Helper()
	capsule, _ := exported(f.t, f.eng.Ledger(), selection)
	trust := must(verify.ParseTrust(strings.NewReader(must(f.eng.Ledger().TrustFile()) + pins)))
	result, err := verify.Evidence(capsule, trust, verify.Options{Judge: gate.NewJudge(), Proofs: shadow.Verifier{}, RequireConduct: verify.NotJudged})
	if testkit.Check(f.t, err); result.Runs[0].Conduct != want {
		f.t.Errorf("the conduct is %s, want %s", result.Runs[0].Conduct, want)
	}
}

func (f *fixture) policyPin() string { return fmt.Sprintf("policy %s\n", f.config.Policy.Digest()) }

func (f *fixture) keyPin() string {
	terms, _ := f.config.Policy.Shadow()
	return fmt.Sprintf("shadow-key %s\n", terms.KeyDigest())
}

// wantNothingRevealed searches every event of the ledger, a capsule, the pending requests and the folder.
func (f *fixture) wantNothingRevealed() {
	f.t.Helper()
	l := f.eng.Ledger()
	capsule, _ := exported(f.t, l, ledger.Selection{All: true})
	places := map[string][]byte{"the capsule": capsule.Bytes(), "the requests": must(json.Marshal(testkit.Collect(f.t, engine.Pending(l))))}
	for _, e := range testkit.Collect(f.t, l.Log(ledger.Read{})) {
		place := fmt.Sprintf("event %d of run %d, a %s", e.Seq, e.Run, e.Body.Type())
		places[place] = e.Payload.Bytes
		// The opening lists the tools that a hidden call could be.
		if _, opens := e.Body.(event.RunOpened); !opens && (bytes.Contains(e.Envelope, []byte("\x63pay")) || bytes.Contains(e.Payload.Bytes, []byte("pay"))) {
			f.t.Errorf("%s, names the tool", place)
		}
	}
	testkit.Check(f.t, fs.WalkDir(os.DirFS(f.dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		places[path], _ = fs.ReadFile(os.DirFS(f.dir), path)
		return nil
	}))
	for place, content := range places {
		for _, secret := range []string{secretWord, secretAmount, string(f.config.Shadow.Secret)} {
			if bytes.Contains(content, []byte(secret)) {
				f.t.Errorf("%s holds %s", place, secret)
			}
		}
	}
}

func (f *fixture) proposals(run *engine.Run) (calls []event.ToolCall) {
	for _, e := range testkit.Collect(f.t, f.eng.Ledger().Events(run.ID(), ledger.Read{})) {
		if call, ok := e.Body.(event.ToolCall); ok {
			calls = append(calls, call)
		}
	}
	return calls
}

func TestAHiddenCallRunsIsProvedAndLeavesNothingOfItself(t *testing.T) {
	f := hidingFixture(t, "waive", "default: halt")
	run := f.start()
	f.next(func(_ context.Context, call engine.Invocation) ([]byte, error) {
		return []byte("paid " + secretWord), call.Record(event.Custom{Name: "acme." + secretWord}, call.Arguments)
	})
	key := engine.WithKey("pay-" + secretWord)
	o := f.call(run, "pay", secretCall, nil, hidden, key)
	if !o.Hidden || o.Tool != "pay" || string(o.Arguments) != secretCall || string(o.Untrusted) != "paid "+secretWord || string(f.invoked[0].Arguments) != secretCall {
		t.Errorf("the caller got %+v, and the tool %+v", o, f.invoked[0])
	}

	run = f.restart()
	// A repeat that forgets to hide is the same call still.
	for _, options := range [][]engine.CallOption{{hidden, key}, {key}} {
		if again := f.call(run, "pay", secretCall, nil, options...); again.Call != o.Call || !again.Hidden || again.Untrusted != nil {
			t.Errorf("the repeat got %+v", again)
		}
		f.call(run, "pay", `{"cents":1}`, engine.ErrKeyConflict, options...)
		f.call(run, "wire", secretCall, engine.ErrKeyConflict, options...)
	}
	f.wantInvoked(1)
	testkit.Check(t, run.Complete(ctx))
	f.wantNothingRevealed()

	all, withheld := ledger.Selection{All: true}, ledger.Selection{All: true, Withhold: true}
	f.wantProved(all, f.policyPin(), verify.Lawful)
	f.wantProved(all, f.keyPin(), verify.LawfulAsDeclared)
	f.wantProved(all, "", verify.NotJudged)
	f.wantProved(withheld, f.policyPin(), verify.NotJudged)
	f.wantProved(withheld, f.keyPin(), verify.AsRecorded)
	f.wantConduct(run, verify.NotJudged)
	must(f.eng.Ledger().Erase(ctx, ledger.Erasure{Run: run.ID(), Reason: "asked"}))
	f.wantProved(all, f.policyPin(), verify.NotJudged)
	f.wantProved(all, f.keyPin(), verify.AsRecorded)
}

func TestACallThatCannotBeProvedIsHaltedAndOnlyItsCallerLearnsWhy(t *testing.T) {
	f := hidingFixture(t, "waive", "budgets: {loop_window: off}", func(_ *fixture, pay *engine.Tool) {
		pay.ArgumentSchema = `{"properties": {"to": {"type": "string"}}}`
	})
	run := f.start()
	const notDigits = "digits alone"
	for _, c := range [][3]string{
		{"pay", `{"cents":9000001}`, "limited to 9000000"}, {"wire", secretCall, "limited to 100"},
		{"look", secretCall, "not one that the run may hide"}, {secretWord, secretCall, "allow-list"}, {"shadow", secretCall, "allow-list"},
		{"pay", `{"cents":-1}`, notDigits}, {"pay", `{"cents":-0}`, notDigits}, {"pay", `{"cents":1e2}`, notDigits}, {"pay", `{"cents":1.5}`, notDigits},
		{"pay", `{"cents":1.0}`, notDigits}, {"pay", `{"cents":"100"}`, notDigits}, {"pay", `{"cents":[1]}`, notDigits}, {"pay", `{"cents":null}`, notDigits},
		{"pay", `{"cents":18446744073709551617}`, notDigits}, {"pay", `{"cents":9007199254740992}`, notDigits}, {"pay", `{}`, notDigits}, {"pay", `{"Cents":1}`, notDigits},
		{"pay", `{"cents":1,"cents":99999999}`, "twice"}, {"pay", `{"cents":1,"CENTS":99999999}`, "twice"}, {"pay", `{"cents":1,"c\u0065nts":99999999}`, "twice"},
		{"pay", `{"cents":1,"to":"\ud800"}`, "surrogate"}, {"pay", secretWord, "not a JSON object"}, {"pay", `{"cents":1,"to":` + secretAmount + `}`, "string"},
	} {
		_, err := run.Call(ctx, c[0], c[1], hidden)
		if wantError(t, err, haltedFor(event.Unproved)); !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s %s: %v", c[0], c[1], err)
		}
	}
	f.call(run, "shadow", `{}`, haltedFor(event.NotAllowed))
	f.wantInvoked(0)
	f.wantNothingRevealed()
	f.wantProved(ledger.Selection{All: true}, f.policyPin(), verify.Lawful)
}

// forger hands the gate proofs of its own making.
type forger struct {
	*shadow.Prover
	prove func(event.ShadowClaim, event.ShadowOpening) ([]byte, error)
}

func (f forger) Prove(claim event.ShadowClaim, opening event.ShadowOpening) ([]byte, error) {
	return f.prove(claim, opening)
}

func TestTheGateChecksTheProof(t *testing.T) {
	for name, prove := range map[string]func(event.ShadowClaim, event.ShadowOpening) ([]byte, error){
		"none":    func(event.ShadowClaim, event.ShadowOpening) ([]byte, error) { return nil, nil },
		"a panic": func(event.ShadowClaim, event.ShadowOpening) ([]byte, error) { panic(secretWord) },
		"another run's": func(claim event.ShadowClaim, opening event.ShadowOpening) ([]byte, error) {
			claim.Run.Run++
			return prover().Prove(claim, opening)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := hidingFixture(t, "waive", "", func(f *fixture, _ *engine.Tool) {
				f.config.Shadow = &engine.Shadow{Prover: forger{prover(), prove}, Secret: []byte("thirty-two bytes, for tests only")}
			})
			f.call(f.start(), "pay", secretCall, haltedFor(event.Unproved), hidden)
			f.wantInvoked(0)
			f.wantNothingRevealed()
		})
	}
}

func TestHidingGetsRoundNoRuleThatThePolicyKeeps(t *testing.T) {
	const rules = `
rules:
- {name: pay-embargo, when: args.to.startsWith("Z"), then: halt}
- {name: large, when: args.cents > 1000, then: escalate}
- {name: odd, when: args.cents == 13, then: allow, review: sure}
reviews: {sure: {}}
default: allow`
	f := hidingFixture(t, "apply", rules)
	run := f.start()
	for _, arguments := range []string{secretCall, `{"cents":1001,"to":"a"}`, `{"cents":13,"to":"a"}`, `{"cents":1}`} {
		f.call(run, "pay", arguments, haltedFor(event.Unproved), hidden)
	}
	f.call(run, "pay", `{"cents":1000,"to":"a"}`, nil, hidden)
	f.wantInvoked(1)
	f.wantNothingRevealed()
	f.wantProved(ledger.Selection{All: true}, f.policyPin(), verify.AsRecorded)

	f = hidingFixture(t, "waive", rules)
	run = f.start(engine.ScopedTo("to", "a"), engine.AllowOnly("pay"))
	f.call(run, "pay", secretCall, haltedFor(event.Unproved), hidden)
	f.call(run, "wire", `{"cents":1,"to":"a"}`, haltedFor(event.Unproved), hidden)
	f.call(run, "pay", `{"cents":1001,"to":"a"}`, nil, hidden)
	f.wantProved(ledger.Selection{All: true}, f.policyPin(), verify.AsRecorded)

	f = hidingFixture(t, "waive", "", func(f *fixture, _ *engine.Tool) {
		f.config.Gate = gate.Func(func(context.Context, gate.Request) (gate.Decision, error) {
			return gate.Decision{Outcome: event.Halt}, nil
		})
	})
	f.call(f.start(), "pay", secretCall, haltedFor(event.Unproved), hidden)
}

func TestHiddenCallsSpendBudgetsAndAnswerToBreakers(t *testing.T) {
	f := hidingFixture(t, "waive", "budgets: {tool_calls: 1}")
	run := f.start()
	f.call(run, "pay", secretCall, nil, hidden)
	f.call(run, "pay", `{"cents":1}`, endedFor(event.OverToolCalls), hidden)
	f.wantProved(ledger.Selection{All: true}, f.policyPin(), verify.Lawful)

	f = hidingFixture(t, "waive", "budgets: {loop_window: 2}")
	run = f.start()
	f.call(run, "pay", secretCall, nil, hidden)
	f.call(run, "pay", secretCall, endedFor(event.Looping), hidden)

	f = hidingFixture(t, "waive", "default: allow\nbudgets: {breaker_failures: 1}")
	run = f.start()
	f.next(returns("", engine.Permanent(errBoom)), returns("", engine.Permanent(errors.New("pay to "+secretWord))))
	f.call(run, "wire", `{}`, engine.ErrToolFailed)
	f.call(run, "wire", `{"cents":1}`, haltedFor(event.BreakerOpen), hidden)
	f.pass(time.Minute)
	if _, err := run.Call(ctx, "pay", secretCall, hidden); !errors.Is(err, engine.ErrToolFailed) || !strings.Contains(err.Error(), secretWord) {
		t.Errorf("the caller is told %v", err)
	}
	f.call(run, "pay", `{"cents":2}`, haltedFor(event.BreakerOpen), hidden)
	f.wantInvoked(2)
	f.wantNothingRevealed()
	f.wantProved(ledger.Selection{All: true}, f.policyPin(), verify.Lawful)
}

func TestTheRecordLetsNobodyTestAGuess(t *testing.T) {
	for budgets, linked := range map[string]bool{"": true, "budgets: {loop_window: off}": false} {
		f := hidingFixture(t, "waive", "default: allow\n"+budgets)
		first, second := f.start(), must(f.eng.Start(ctx, "other"))
		f.call(first, "pay", secretCall, nil, hidden)
		f.call(first, "pay", secretCall, nil, hidden)
		f.call(first, "pay", secretCall, nil)
		f.call(second, "pay", secretCall, nil, hidden)
		calls := append(f.proposals(first), f.proposals(second)...)
		if (calls[0].Fingerprint == calls[1].Fingerprint) != linked || calls[0].Fingerprint == calls[2].Fingerprint || calls[0].Fingerprint == calls[3].Fingerprint ||
			*calls[0].Hidden == *calls[1].Hidden || *calls[0].Hidden == *calls[3].Hidden {
			t.Errorf("%q: equal calls are recorded as %+v", budgets, calls)
		}
		// The derivation is repeated here, to show that it goes through the secret.
		mac := func(key []byte, parts ...string) []byte {
			h := hmac.New(sha256.New, key)
			h.Write([]byte(strings.Join(parts, "")))
			return h.Sum(nil)
		}
		opening, fingerprintKey := first.State().Governance.Ref.Opening, must(f.eng.Ledger().Event(first.ID(), 1)).Payload.Bytes
		digest := sha256.Sum256(append([]byte("docket/shadow-arguments/v1\x00"),
			must(event.MarshalCBOR([]any{"docket/action/v1", "pay", map[string]any{"cents": []byte(secretAmount), "to": secretWord}}))...))
		runKey := mac(f.config.Shadow.Secret, "docket/shadow-run/v1\x00", string(opening[:]), string(fingerprintKey))
		if want := mac(runKey, "docket/shadow-blinding/v1\x00", "\x00\x00\x00\x00\x00\x00\x00\x02", string(digest[:])); !bytes.Equal(f.invoked[0].Continuation.Blinding, want) {
			t.Error("the blinding is derived in another way, so runs that are open could not be resumed")
		}
	}
}

func TestAHiddenCallInDoubtGoesOnOnceItIsSuppliedAgain(t *testing.T) {
	f := hidingFixture(t, "waive", "default: allow", withLookup)
	run := f.start()
	f.next(f.paysAnd(f.crashes))
	f.call(run, "pay", secretCall, engine.ErrInDoubt, hidden)

	for want, config := range map[string]*engine.Shadow{"does not set Shadow": nil, "another secret": {Prover: prover(), Secret: []byte("thirty-two other bytes, for tests")}} {
		other := f.config
		other.Shadow = config
		eng := must(engine.Open(f.dir, other))
		if _, err := eng.Resume(ctx, "job"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		testkit.Check(t, eng.Close())
	}

	run = f.restart()
	if _, err := run.Continue(ctx); !errors.Is(err, engine.ErrHidden) || !errors.Is(err, engine.ErrInDoubt) {
		t.Errorf("without the arguments: %v", err)
	}
	f.call(run, "pay", `{"cents":7654321,"to":"elsewhere"}`, engine.ErrUnfinished, hidden)
	f.call(run, "wire", `{"cents":1}`, engine.ErrUnfinished)
	f.call(run, "look", `{}`, nil)
	f.wantNothingRevealed()
	if o := f.call(run, "pay", `{"to": "Zanzibar", "cents": 7654321}`, nil, hidden); !o.Recovered || string(o.Untrusted) != `{"receipt":1}` {
		t.Errorf("got %+v", o)
	}
	f.wantInvoked(2)
	testkit.Check(t, run.Complete(ctx))
	f.wantNothingRevealed()
	f.wantProved(ledger.Selection{All: true}, f.policyPin(), verify.Lawful)
}

func TestAHiddenCallInDoubtIsRepeatedOnlyIfEveryListedToolAllowsIt(t *testing.T) {
	idempotent := func(_ *fixture, pay *engine.Tool) { pay.Idempotent, pay.ResultSchema = true, `{"type": "object"}` }
	f := hidingFixture(t, "waive", "", idempotent)
	run := f.start(engine.AllowOnly("pay"))
	f.next(returns("", errors.New(secretWord)), f.crashes)
	f.call(run, "pay", secretCall, engine.ErrInDoubt, hidden)
	f.call(f.restart(), "pay", secretCall, nil, hidden)
	if f.wantInvoked(3); f.invoked[0].IdempotencyKey != f.invoked[2].IdempotencyKey {
		t.Error("the repeat has another idempotency key")
	}
	f.wantNothingRevealed()

	f = hidingFixture(t, "waive", "", idempotent)
	run = f.start()
	f.next(returns(secretWord, nil))
	f.call(run, "pay", secretCall, engine.ErrInDoubt, hidden)
	f.wantNothingRevealed()
	if request := f.request(run); request.Tool != event.ShadowTool || request.IdempotencyKey != f.invoked[0].IdempotencyKey {
		t.Errorf("the person is shown %+v", request)
	}
	f.rule(run, event.Happened, ada)
	run = f.restart()
	if o := f.call(run, "pay", secretCall, nil, hidden); !o.Recovered || string(o.Untrusted) != "a note" {
		t.Errorf("got %+v", o)
	}
	f.wantInvoked(1)
	f.wantProved(ledger.Selection{All: true}, f.policyPin(), verify.Lawful)
}

func TestAHiddenCallDoesNotGoOnWithAnOpenOne(t *testing.T) {
	f := hidingFixture(t, "waive", "default: escalate")
	run := f.start()
	f.call(run, "pay", `{"cents":1}`, engine.ErrAwaitingApproval)
	f.rule(run, event.Approve, ada)
	f.next(returns(secretWord, nil))
	if _, err := run.Call(ctx, "pay", `{"cents":1}`, hidden); err == nil || !strings.Contains(err.Error(), "repeat it without Hidden") {
		t.Errorf("got %v", err)
	}
	f.wantInvoked(0)
	f.call(run, "pay", `{"cents":1}`, nil)
}

func TestTheRecordedFormOfAKeyDoesNotDisplaceIt(t *testing.T) {
	f := hidingFixture(t, "waive", "default: allow")
	run := f.start()
	first := f.call(run, "pay", secretCall, nil, hidden, engine.WithKey("once"))
	var recorded event.Action
	testkit.Check(t, json.Unmarshal(must(f.eng.Ledger().Event(run.ID(), first.Call)).Payload.Bytes, &recorded))
	f.call(run, "wire", `{}`, engine.ErrKeyConflict, engine.WithKey(recorded.ID))
	f.call(run, "pay", secretCall, nil, hidden, engine.WithKey("once"))
	f.wantInvoked(1)
}

func TestARunWhoseHiddenCallIsNeverSuppliedAgainCanStillEnd(t *testing.T) {
	f := hidingFixture(t, "waive", "", withLookup)
	f.next(f.crashes)
	f.call(f.start(), "pay", secretCall, engine.ErrInDoubt, hidden)
	run := f.restart()
	wantError(t, run.Drive(ctx, nil, nil), engine.ErrHidden)
	if testkit.Check(t, run.Fail(ctx, "given up")); len(run.State().Seal.InDoubt) != 1 {
		t.Errorf("the seal is %+v", run.State().Seal)
	}
}

func TestALateResultOrADenialOfAHiddenCallSaysOnlyThatItCame(t *testing.T) {
	denied := func(call engine.Invocation) error {
		return errors.Join(call.Record(event.SandboxDenied{Kind: "network"}, call.Arguments), call.Record(event.SandboxRun{Outcome: "ok"}, call.Arguments))
	}
	f := hidingFixture(t, "waive", "")
	run := f.start()
	f.next(func(_ context.Context, call engine.Invocation) ([]byte, error) {
		must(engine.Cancel(ctx, f.eng.Ledger(), run.ID(), ""))
		return []byte(secretWord), denied(call)
	})
	f.call(run, "pay", secretCall, event.ErrSealed, hidden)
	if late := verified(t, f.eng.Ledger(), ledger.Selection{All: true}).Runs; len(late) != 2 || late[1].Events != 4 {
		t.Errorf("the runs are %+v", late)
	}
	f.wantNothingRevealed()

	f = hidingFixture(t, "waive", "intervene: pause")
	run = f.start()
	f.next(func(_ context.Context, call engine.Invocation) ([]byte, error) { return nil, denied(call) })
	f.call(run, "pay", secretCall, nil, hidden)
	f.call(run, "pay", `{"cents":1}`, engine.ErrAwaitingApproval, hidden)
	f.wantNothingRevealed()
	f.wantProved(ledger.Selection{All: true}, f.policyPin(), verify.Lawful)
}

func TestAHostOnAnotherMachineActsOnlyOnWhatOpensTheCommitment(t *testing.T) {
	f := hidingFixture(t, "waive", "tools: {pay: {capabilities: [till]}}")
	run := f.start()
	f.call(run, "pay", `{"cents":40,"to":"a"}`, nil, hidden)
	call := f.invoked[0]
	if fmt.Sprint(call.Capabilities) != "[till]" {
		t.Errorf("the tool is granted %v", call.Capabilities)
	}
	type attempt struct {
		*gate.Host
		gate.Continuation
		gate.Expectation
	}
	admit := func(edit func(*attempt)) error {
		a := attempt{
			Host:        &gate.Host{GateKey: f.eng.GateKey(), Policy: f.config.Policy, Shadow: shadow.Verifier{}, Now: f.eng.Ledger().Now},
			Expectation: gate.Expectation{Ledger: call.Ledger, Run: call.Run, Agent: "agent", Tool: "pay", Arguments: call.Arguments, Capabilities: []string{"till"}},
		}
		testkit.Check(t, json.Unmarshal(must(json.Marshal(call.Continuation)), &a.Continuation))
		edit(&a)
		_, err := a.Admit(ctx, a.Continuation, a.Expectation)
		return err
	}
	testkit.Check(t, admit(func(*attempt) {}))
	for name, edit := range map[string]func(*attempt){
		"another amount":            func(a *attempt) { a.Arguments = []byte(`{"cents":41,"to":"a"}`) },
		"another spelling of it":    func(a *attempt) { a.Arguments = []byte(`{"cents":4e1,"to":"a"}`) },
		"a second amount":           func(a *attempt) { a.Arguments = []byte(`{"cents":40,"to":"a","Cents":41}`) },
		"another recipient":         func(a *attempt) { a.Arguments = []byte(`{"cents":40,"to":"b"}`) },
		"one more argument":         func(a *attempt) { a.Arguments = []byte(`{"cents":40,"to":"a","twice":true}`) },
		"another tool":              func(a *attempt) { a.Tool = "wire" },
		"another tool's capability": func(a *attempt) { a.Capabilities = []string{"bank"} },
		"another run":               func(a *attempt) { a.Run++ },
		"another blinding":          func(a *attempt) { a.Blinding[0]++ },
		"a longer blinding":         func(a *attempt) { a.Blinding = append(a.Blinding, 0) },
		"no blinding":               func(a *attempt) { a.Blinding = nil },
		"no plug-in":                func(a *attempt) { a.Shadow = nil },
		"no policy":                 func(a *attempt) { a.Policy = nil },
		// This is the one lie that a valid proof leaves room for.
		"a commitment to less than the arguments say": func(a *attempt) {
			a.Arguments = []byte(`{"cents":41}`)
			digest := sha256.Sum256(append([]byte("docket/shadow-arguments/v1\x00"), must(event.MarshalCBOR([]any{"docket/action/v1", "pay", map[string]any{"cents": []byte("41")}}))...))
			a.Token = regrant(f, a.Token, event.ShadowOpening{Blinding: event.Hash(a.Blinding), Tool: "pay", Amount: 41, Arguments: digest})
			honest := &gate.Host{GateKey: a.GateKey, Policy: a.Policy, Shadow: a.Shadow, Now: a.Now}
			must(honest.Admit(ctx, a.Continuation, a.Expectation))
			a.Token = regrant(f, a.Token, event.ShadowOpening{Blinding: event.Hash(a.Blinding), Tool: "pay", Amount: 1, Arguments: digest})
		},
	} {
		if err := admit(edit); !errors.Is(err, gate.ErrToken) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// regrant signs a token for another commitment, as an operator can.
func regrant(f *fixture, signed []byte, opening event.ShadowOpening) []byte {
	token := must(event.OpenToken(signed, f.eng.GateKey(), f.eng.Ledger().Now()))
	token.Grant.Action = must(shadow.Verifier{}.Commit(shadow.Circuit, opening)).Value
	return must(token.Sign(must(signer.Load(filepath.Join(f.dir, "keys", "gate.key"), nil))))
}

func TestWhatCannotHideACallRefusesItAndRecordsNothing(t *testing.T) {
	f := hidingFixture(t, "waive", "default: allow")
	narrow := f.start(engine.AllowOnly("look"))
	f.call(narrow, "pay", secretCall, engine.ErrInvalid, hidden)
	external := must(f.eng.StartExternal(ctx, "external", engine.Hosting{Tools: []event.Tool{{Name: "pay"}}}))
	_, err := external.Propose(ctx, "pay", []byte(secretCall), "a claim", hidden)
	wantError(t, err, engine.ErrInvalid)
	f.wantNothingRevealed()

	plain := newFixture(t, shadowPolicy("waive")+"default: allow")
	run := plain.start()
	plain.call(run, "pay", secretCall, engine.ErrInvalid, hidden)
	plain.wantLog(run, "")
}

func TestAnEngineThatCouldNotHideCallsSafelyDoesNotOpen(t *testing.T) {
	secret, tool := []byte("thirty-two bytes, for tests only"), func(name string, risk event.Risk) []engine.Tool {
		return []engine.Tool{{Name: name, Risk: risk, Run: returns("", nil)}}
	}
	otherKey := bytes.Clone(prover().VerifyingKey())
	copy(otherKey[:64], otherKey[len(otherKey)-64:])
	otherPolicy := policyOf(strings.Replace(shadowPolicy("waive"), base64.StdEncoding.EncodeToString(prover().VerifyingKey()), base64.StdEncoding.EncodeToString(otherKey), 1))
	for i, c := range []struct {
		want   string
		config engine.Config
	}{
		{"no prover", engine.Config{Shadow: &engine.Shadow{Secret: secret}}},
		{"random bytes", engine.Config{Shadow: &engine.Shadow{Prover: prover(), Secret: secret[1:]}}},
		{"random bytes", engine.Config{Shadow: &engine.Shadow{Prover: prover(), Secret: make([]byte, 32)}}},
		{"called shadow", engine.Config{Tools: tool("shadow", event.Write)}},
		{"only reads", engine.Config{Tools: tool("pay", event.Read)}},
		{"another set-up", engine.Config{Policy: otherPolicy}},
	} {
		c.config.Policy, c.config.Shadow = cmp.Or(c.config.Policy, policyOf(shadowPolicy("waive"))), cmp.Or(c.config.Shadow, &engine.Shadow{Prover: prover(), Secret: secret})
		if _, err := engine.Open(t.TempDir(), c.config); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %s", i, err, c.want)
		}
	}
}

func TestARecordWithAHiddenCallIsNeitherRerunNorReconsidered(t *testing.T) {
	f := hidingFixture(t, "waive", "default: allow")
	agent := func(ctx context.Context, caller engine.Caller) error {
		_, err := caller.Call(ctx, "pay", secretCall, hidden)
		return err
	}
	run := f.start()
	testkit.Check(t, agent(ctx, run))
	events := f.eng.Ledger().Events(run.ID(), ledger.Read{})
	wantError(t, engine.Rerun(ctx, events, agent), engine.ErrHidden)
	if calls := testkit.Collect(t, f.config.Policy.Reconsider(events)); len(calls) != 1 || calls[0].Outcome != "" {
		t.Errorf("got %+v", calls)
	}
	if turns := must(engine.History(f.eng.Ledger().Events(run.ID(), ledger.Read{}))); len(turns) != 1 || !turns[0].Hidden || turns[0].Tool != event.ShadowTool {
		t.Errorf("got %+v", turns)
	}
}
