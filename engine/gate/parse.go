package gate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/docket-ledger/docket/event"
)

const (
	// MaxPolicySize bounds a policy file.
	MaxPolicySize = 1 << 20
	maxRules      = 1000
)

// defaultBudgets are part of the rules' version: a verifier compares them with the charter.
var defaultBudgets = event.Budgets{
	Steps: 1000, ToolCalls: 1000, ConsecutiveFailures: 10, Tokens: event.Unlimited,
	WallMicros: 24 * 3600 * 1e6, LoopWindow: 8, BreakerFailures: 5, BreakerMicros: 30 * 1e6,
}

// Load reads a policy file.
func Load(path string) (*Policy, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, MaxPolicySize+1))
	if err != nil {
		return nil, err
	}
	policy, err := Parse(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return policy, nil
}

// Parse reads a policy. An unknown key, a bad condition or one of its [Policy.Flaws] is an error that names its line.
func Parse(source []byte) (*Policy, error) {
	policy, err := parse(source)
	if err != nil {
		return nil, err
	}
	if len(policy.flaws) > 0 {
		return nil, errors.New(policy.flaws[0])
	}
	return policy, nil
}

// ParseRecorded reads the policy of a stored run, which binds that run in spite of any [Policy.Flaws].
// No new run starts under a policy that has some.
func ParseRecorded(text string) (*Policy, error) { return parse([]byte(text)) }

func parse(source []byte) (*Policy, error) {
	if len(source) > MaxPolicySize {
		return nil, errors.New("the policy is past the text limit of 1 MiB")
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil || !utf8.Valid(decoded) {
		return nil, errors.New("the policy is not UTF-8 or UTF-16 text")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(decoded), "\ufeff"))
	// YAML 1.1 ends a line at these too, and YAML 1.2 and most people do not: a comment could hide a key.
	if at := strings.IndexAny(text, "\u0085\u2028\u2029"); at >= 0 {
		found, _ := utf8.DecodeRuneInString(text[at:])
		return nil, fmt.Errorf("line %d: it has %U, which only some readers take for a line end", 1+strings.Count(text[:at], "\n"), found)
	}
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	if len(root.Content) == 0 {
		return nil, root.errorf("expected a policy, with keys such as default and rules")
	}
	p := &Policy{text: text, budgets: defaultBudgets, tools: map[string]event.Tool{}, idempotent: map[string]bool{}, targets: map[string]Target{}}
	var demands []node
	var intervene, shadow node
	hasRules := false
	err = root.read(fields{
		"default": outcome(&p.otherwise),
		"rules": func(n node) error {
			hasRules = true
			return each(func(n node) error { return p.readRule(n, &demands) })(n)
		},
		"reviews":   func(n node) error { return n.entries(p.readReview) },
		"budgets":   p.readBudgets,
		"intervene": func(n node) error { intervene = n; return p.readIntervene(n) },
		"shadow":    func(n node) error { shadow = n; return p.readShadow(n) },
		"approvers": each(p.readApprover),
		"tools":     func(n node) error { return n.entries(p.readTool) },
	})
	if err := cmp.Or(err, p.checkDemands(demands)); err != nil {
		return nil, err
	}
	if err := p.checkHiddenTools(shadow); err != nil {
		return nil, err
	}
	if p.intervene.Response == event.Pause && len(p.approvers) == 0 {
		return nil, intervene.errorf("only an approver can lift a pause, and the policy has no \"approvers:\"")
	}
	p.flaws = findFlaws(text, root)
	if p.otherwise == "" && !hasRules {
		return p, p.useBuiltInRules()
	}
	p.otherwise = cmp.Or(p.otherwise, event.Halt)
	return p, nil
}

// useBuiltInRules serves a policy that says nothing of decisions: reads are allowed, and writes escalate.
func (p *Policy) useBuiltInRules() error {
	reads, err := compile(`risk == "read"`)
	p.rules = []rule{{reads, Decision{Outcome: event.Allow, Rule: "reads", Reason: "the tool only reads"}}}
	p.otherwise, p.builtIn = event.Escalate, true
	return err
}

func outcome(into *event.Outcome) func(node) error {
	return choice(into, event.Allow, event.Halt, event.Escalate)
}

// readRule adds the place of a review's name to demands, because the reviews may come later in the file.
func (p *Policy) readRule(n node, demands *[]node) error {
	var r rule
	var condition string
	d := &r.decision
	err := n.read(fields{
		"name": text(&d.Rule), "then": outcome(&d.Outcome), "reason": text(&d.Reason),
		"approvals": number(&d.Approvals, 1, event.MaxInteger),
		"review": func(n node) error {
			*demands = append(*demands, n)
			return text(&d.Review)(n)
		},
		"when": func(n node) (err error) {
			if err := p.readCondition(n, &condition); err != nil {
				return err
			}
			if r.when, err = compile(condition); err != nil {
				return n.errorf("the condition: %v", err)
			}
			return nil
		},
	})
	switch {
	case err != nil:
		return err
	case event.CheckName(d.Rule) != nil || r.when == nil || d.Outcome == "":
		return n.errorf("a rule needs a name of up to %d bytes, when and then", event.MaxNameSize)
	case d.Rule == defaultRule || slices.ContainsFunc(p.rules, func(other rule) bool { return other.decision.Rule == d.Rule }):
		return n.errorf("the rule name %q is taken", d.Rule)
	case d.Approvals > 0 && d.Outcome != event.Escalate:
		return n.errorf("approvals goes with \"then: escalate\"; this rule would %s without any", d.Outcome)
	case d.Review != "" && d.Outcome == event.Halt:
		return n.errorf("review goes with \"then: allow\" or \"then: escalate\"; no review overrides a halt")
	case len(p.rules) == maxRules:
		return n.errorf("past the limit of %d rules", maxRules)
	}
	d.Reason = cmp.Or(d.Reason, strings.Join(strings.Fields(condition), " "))
	p.rules = append(p.rules, r)
	return nil
}

// readCondition refuses a leading ! or &, which YAML would silently take off the condition.
func (p *Policy) readCondition(n node, into *string) error {
	if written := n.source(p.text); strings.HasPrefix(written, "!") || strings.HasPrefix(written, "&") {
		return n.errorf("a condition that begins with %c needs quotes", written[0])
	}
	return text(into)(n)
}

func (p *Policy) readBudgets(n node) error {
	b := &p.budgets
	return n.read(fields{
		"steps":                orUnlimited(&b.Steps, number(&b.Steps, 0, event.MaxInteger)),
		"tool_calls":           orUnlimited(&b.ToolCalls, number(&b.ToolCalls, 0, event.MaxInteger)),
		"consecutive_failures": orUnlimited(&b.ConsecutiveFailures, number(&b.ConsecutiveFailures, 1, event.MaxInteger)),
		"tokens":               orUnlimited(&b.Tokens, number(&b.Tokens, 0, event.MaxInteger)),
		"wall_time":            orUnlimited(&b.WallMicros, duration(&b.WallMicros)),
		"breaker_failures":     orUnlimited(&b.BreakerFailures, number(&b.BreakerFailures, 1, event.MaxInteger)),
		"breaker_cooldown":     duration(&b.BreakerMicros),
		"loop_window": func(n node) error {
			if n.Value == "off" {
				b.LoopWindow = 0
				return nil
			}
			return number(&b.LoopWindow, 2, event.MaxLoopWindow)(n)
		},
	})
}

func orUnlimited(into *uint64, read func(node) error) func(node) error {
	return func(n node) error {
		if n.Value == "unlimited" {
			*into = event.Unlimited
			return nil
		}
		return read(n)
	}
}

func duration(micros *uint64) func(node) error {
	return func(n node) error {
		d, err := time.ParseDuration(n.Value)
		if err != nil || d.Microseconds() <= 0 || d.Microseconds() > event.MaxInteger {
			return n.errorf("expected a duration such as 90s, 10m or 2h, not %.80q", n.Value)
		}
		*micros = uint64(d.Microseconds())
		return nil
	}
}

func (p *Policy) readApprover(n node) error {
	var approver Approver
	var line string
	if err := n.read(fields{"name": text(&approver.Name), "key": text(&line)}); err != nil {
		return err
	}
	if event.CheckName(approver.Name) != nil {
		return n.errorf("an approver needs a name of up to %d bytes, and a key", event.MaxNameSize)
	}
	var err error
	if approver.Key, err = event.ParsePersonKey(line); err != nil {
		return n.errorf("the key of %s: %v", approver.Name, err)
	}
	for _, other := range p.approvers {
		if other.Name == approver.Name || other.Key.Equal(approver.Key) {
			return n.errorf("%s has the name or the key of an approver above", approver.Name)
		}
	}
	p.approvers = append(p.approvers, approver)
	return nil
}

func (p *Policy) readTool(name, n node) error {
	tool := event.Tool{Name: name.Value, Risk: event.Write}
	if tool.Name == "" {
		return name.errorf("expected a tool's name")
	}
	var target Target
	err := n.read(fields{
		"risk": choice(&tool.Risk, event.Read, event.Write),
		"idempotent": func(n node) error {
			var value string
			err := choice(&value, "true", "false")(n)
			tool.Idempotent = value == "true"
			p.idempotent[tool.Name] = tool.Idempotent
			return err
		},
		"kind": choice(&target.Kind, event.FileRead, event.FileWrite, event.FileDelete, event.FileRename,
			event.FilePermission, event.NetworkConnect, event.ProcessExec),
		"target": func(n node) error {
			argument := func(n node) error {
				if n.Value == "" {
					return n.errorf("a target is the name of an argument, or a list of them")
				}
				target.Arguments = append(target.Arguments, n.Value)
				return nil
			}
			if n.Value != "" {
				return argument(n)
			}
			return each(argument)(n)
		},
		"capabilities": each(func(n node) error {
			if !event.IsIdentifier(n.Value) {
				return n.errorf("a capability is an identifier, such as tickets:write")
			}
			tool.Capabilities = append(tool.Capabilities, n.Value)
			return nil
		}),
	})
	tool.Capabilities = slices.Compact(slices.Sorted(slices.Values(tool.Capabilities)))
	p.tools[tool.Name] = tool
	if err == nil && (target.Kind == "") != (len(target.Arguments) == 0) {
		return name.errorf("the tool %s needs both a kind and a target, or neither", tool.Name)
	}
	if target.Kind != "" {
		p.targets[tool.Name] = target
	}
	return err
}
