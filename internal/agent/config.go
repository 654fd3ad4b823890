// Package agent assembles what "docket run" runs from one file: models, voters and sandboxed tools under a policy.
package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/sandbox"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
)

// Config is an agent's file, checked, with its policy read and its paths resolved.
type Config struct {
	path   string
	file   configFile
	Policy *gate.Policy
}

type configFile struct {
	Agent     string                   `yaml:"agent"`
	Policy    string                   `yaml:"policy"`
	System    string                   `yaml:"system"`
	Planner   string                   `yaml:"planner"`
	Models    map[string]modelEntry    `yaml:"models"`
	Voters    map[string]voterEntry    `yaml:"voters"`
	Tools     map[string]toolEntry     `yaml:"tools"`
	Fallbacks map[string]fallbackEntry `yaml:"fallbacks"`
}

type modelEntry struct {
	API             string        `yaml:"api"`
	URL             string        `yaml:"url"`
	Model           string        `yaml:"model"`
	KeyVariable     string        `yaml:"key_env"`
	MaxTokens       count         `yaml:"max_tokens"`
	LegacyMaxTokens bool          `yaml:"legacy_max_tokens"`
	Temperature     *float64      `yaml:"temperature"`
	ReasoningEffort string        `yaml:"reasoning_effort"`
	Cache           *bool         `yaml:"cache"`
	Timeout         time.Duration `yaml:"timeout"`
	Attempts        count         `yaml:"attempts"`
}

type voterEntry struct {
	Model        string `yaml:"model"`
	Instructions string `yaml:"instructions"`
}

type toolEntry struct {
	Description string           `yaml:"description"`
	Module      string           `yaml:"module"`
	Arguments   jsonObject       `yaml:"arguments"`
	Idempotent  bool             `yaml:"idempotent"`
	Manifest    sandbox.Manifest `yaml:"manifest"`
}

type fallbackEntry struct {
	Tool       string     `yaml:"tool"`
	Arguments  jsonObject `yaml:"arguments"`
	Confidence float64    `yaml:"confidence"`
}

// Load reads an agent's file and its policy. It opens no module, key or connection.
func Load(path string) (*Config, error) {
	text, err := output.ReadSmallFile(path)
	if err != nil {
		return nil, err
	}
	c := &Config{path: path}
	if err = decode(text, &c.file); err == nil {
		err = c.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c.Policy, err = gate.Load(c.resolve(c.file.Policy))
	return c, err
}

// resolve takes a relative path from the file's folder.
func (c *Config) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.path), path)
}

var (
	unknownKey = regexp.MustCompile(`field (.*) not found in type \S+`)
	wrongKind  = regexp.MustCompile(`cannot unmarshal !!\w+ (.*)into (\S+)`)
	// placed matches an error that has its line, or that comes without one wherever it is.
	placed   = regexp.MustCompile(`^(line |unknown anchor|control characters|anchor |invalid .*UTF-|incomplete UTF-|document contains)`)
	expected = map[string]string{
		"string": "text", "bool": "true or false", "float64": "a number with a decimal point", "time.Duration": "a duration such as 90s",
	}
)

func decode(text []byte, into *configFile) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	err := decoder.Decode(into)
	for err == nil {
		var more any
		if err = decoder.Decode(&more); more != nil {
			return errors.New("the file is one YAML document, and there is more after it")
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if faults, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = unknownKey.ReplaceAllString(faults.Errors[0], `unknown key "$1"`)
	}
	if parts := wrongKind.FindStringSubmatch(message); parts != nil {
		message = strings.Replace(message, parts[0], "expected "+cmp.Or(expected[parts[2]], "keys with values"), 1)
	}
	// The library names every line of a syntax error but the first.
	if !placed.MatchString(message) && strings.HasPrefix(err.Error(), "yaml: ") {
		message = "line 1: " + message
	}
	return errors.New(message)
}

func (c *Config) check() error {
	f := &c.file
	if f.Planner == "" && len(f.Models) == 1 {
		f.Planner = names(f.Models)[0]
	}
	if f.Policy == "" {
		return errors.New("it needs \"policy:\", the path of a policy file")
	}
	if _, known := f.Models[f.Planner]; !known {
		return fmt.Errorf("it needs \"models:\", and \"planner:\" to name one of them; %.80q is not among %v", f.Planner, names(f.Models))
	}
	for _, name := range names(f.Models) {
		if err := f.Models[name].check(); err != nil {
			return fmt.Errorf("the model %s: %w", name, err)
		}
	}
	for _, name := range names(f.Voters) {
		if _, known := f.Models[f.Voters[name].Model]; !known {
			return fmt.Errorf("the voter %s needs \"model:\" to name one of %v", name, names(f.Models))
		}
	}
	for _, name := range names(f.Tools) {
		if name == event.AnswerTool || !toolName.MatchString(name) || f.Tools[name].Module == "" {
			return fmt.Errorf("the tool %q needs \"module:\", and a name other than answer, of up to 64 letters, digits, _ and -", name)
		}
	}
	for _, name := range names(f.Fallbacks) {
		fallback := f.Fallbacks[name]
		if inRange := fallback.Confidence >= 0 && fallback.Confidence <= 1; !inRange || !c.hasTool(name) || !c.hasTool(fallback.Tool) {
			return fmt.Errorf("the fallback %q must be for a tool or answer, needs \"tool:\" to name one, and may have a confidence from 0 to 1", name)
		}
	}
	return nil
}

var (
	toolName     = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

func (c *Config) hasTool(name string) bool {
	_, listed := c.file.Tools[name]
	return listed || name == event.AnswerTool
}

func (m modelEntry) check() error {
	efforts := []string{"low", "medium", "high", "xhigh", "max"}
	if m.API != anthropicAPI {
		efforts = append([]string{"none", "minimal"}, efforts...)
	}
	switch {
	case m.API != openAI && m.API != responsesAPI && m.API != anthropicAPI:
		return fmt.Errorf("it needs \"api:\", which is %s, %s or %s", openAI, responsesAPI, anthropicAPI)
	case m.URL == "" || m.Model == "":
		return errors.New("it needs \"url:\" and \"model:\"; neither has a default")
	// The value is not quoted, in case it is the key itself.
	case m.KeyVariable != "" && !variableName.MatchString(m.KeyVariable):
		return errors.New("key_env is the name of an environment variable in capitals, and not the key itself")
	case m.API == anthropicAPI && (m.Temperature != nil || m.LegacyMaxTokens):
		return errors.New("the Messages API takes neither temperature nor legacy_max_tokens")
	case m.API != anthropicAPI && m.Cache != nil:
		return errors.New("cache is for the Messages API; other servers decide by themselves what to cache")
	case m.ReasoningEffort != "" && !slices.Contains(efforts, m.ReasoningEffort):
		return fmt.Errorf("its reasoning_effort must be one of %s", strings.Join(efforts, ", "))
	case m.Temperature != nil && !(*m.Temperature >= 0 && *m.Temperature <= 2):
		return errors.New("its temperature must be from 0 to 2")
	case m.Timeout < 0:
		return errors.New("its timeout cannot be negative")
	}
	return nil
}

func names[T any](entries map[string]T) []string { return slices.Sorted(maps.Keys(entries)) }

// count is a whole number above zero. The library alone would read 4.096 as 4, and 010 as 8.
type count uint32

var wholeNumber = regexp.MustCompile(`^[1-9][0-9]{0,8}$`)

func (c *count) UnmarshalYAML(node *yaml.Node) error {
	if !wholeNumber.MatchString(node.Value) {
		return fmt.Errorf("line %d: expected a whole number above zero, not %.80q", node.Line, node.Value)
	}
	return json.Unmarshal([]byte(node.Value), (*uint32)(c))
}

// jsonObject is the JSON text of a YAML mapping.
type jsonObject json.RawMessage

func (o *jsonObject) UnmarshalYAML(node *yaml.Node) error {
	keepDatesAsText(node)
	var object map[string]any
	err := node.Decode(&object)
	if err == nil {
		if *o, err = json.Marshal(object); err != nil {
			return fmt.Errorf("line %d: this cannot be written as JSON; quote keys that are not text", node.Line)
		}
	}
	return err
}

func keepDatesAsText(node *yaml.Node) {
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		keepDatesAsText(child)
	}
}
