package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/anthropic"
	"github.com/docket-ledger/docket/engine/model/openai"
	"github.com/docket-ledger/docket/engine/review"
	"github.com/docket-ledger/docket/engine/sandbox"
	"github.com/docket-ledger/docket/internal/paths"
)

// The values of a model's api.
const (
	openAI       = "openai"
	responsesAPI = "openai-responses"
	anthropicAPI = "anthropic"
)

// Agent is all that a run needs but its ledger and its prompt.
type Agent struct {
	Engine  engine.Config
	Planner model.Planner
	box     *sandbox.Sandbox
}

// Assemble reads the keys and compiles the modules, which it keeps in the ledger's folder.
func (c *Config) Assemble(ctx context.Context, ledgerDir string) (*Agent, error) {
	a := &Agent{Engine: engine.Config{
		Policy: c.Policy, Agent: c.file.Agent, Answers: true, Models: names(c.file.Models),
		Voters: map[string]engine.Voter{}, Fallbacks: map[string]engine.Fallback{},
	}}
	models := map[string]model.Model{}
	for _, name := range a.Engine.Models {
		var err error
		if models[name], err = c.file.Models[name].connect(name); err != nil {
			return nil, fmt.Errorf("%s: the model %s: %w", c.path, name, err)
		}
	}
	a.Planner = model.Planner{Model: models[c.file.Planner], System: c.file.System}
	for name, voter := range c.file.Voters {
		a.Engine.Voters[name] = review.Voter{Model: models[voter.Model], Instructions: voter.Instructions}
	}
	for name, fallback := range c.file.Fallbacks {
		a.Engine.Fallbacks[name] = func(json.RawMessage) (engine.Step, error) {
			return engine.Step{Tool: fallback.Tool, Arguments: []byte(fallback.Arguments), Confidence: fallback.Confidence}, nil
		}
	}
	var err error
	if a.box, err = sandbox.New(ctx, sandbox.Config{Modules: sandbox.ModulesIn(ledgerDir), Cache: cacheFolder()}); err != nil {
		return nil, err
	}
	for _, name := range names(c.file.Tools) {
		if err := c.addTool(ctx, a, name, ledgerDir); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", c.path, err), a.Close())
		}
	}
	return a, nil
}

// Close frees the compiled modules. Close the engine first.
func (a *Agent) Close() error { return a.box.Close() }

// cacheFolder returns "" where the user has none, and modules are then compiled each time.
func cacheFolder() string {
	root, err := os.UserCacheDir()
	folder := filepath.Join(root, "docket", "wasm")
	if err != nil || os.MkdirAll(folder, 0o700) != nil {
		return ""
	}
	return folder
}

func (m modelEntry) connect(name string) (connected model.Model, err error) {
	key := strings.TrimSpace(os.Getenv(m.KeyVariable))
	if m.KeyVariable != "" && key == "" {
		return connected, fmt.Errorf("$%s, which is to hold its key, is not set", m.KeyVariable)
	}
	connected = model.Model{
		Name: name, Timeout: m.Timeout, Attempts: int(m.Attempts),
		Parameters: model.Parameters{ID: m.Model, MaxTokens: uint32(m.MaxTokens), Temperature: m.Temperature, ReasoningEffort: m.ReasoningEffort},
	}
	if m.API == anthropicAPI {
		connected.Client, err = anthropic.New(anthropic.Config{URL: m.URL, Key: key, NoCache: m.Cache != nil && !*m.Cache})
	} else {
		connected.Client, err = openai.New(openai.Config{URL: m.URL, Key: key, Responses: m.API == responsesAPI, LegacyMaxTokens: m.LegacyMaxTokens})
	}
	return connected, err
}

// addTool takes the tool's risk and capabilities from the policy alone, where an auditor sees them.
func (c *Config) addTool(ctx context.Context, a *Agent, name, ledgerDir string) error {
	entry := c.file.Tools[name]
	manifest, err := c.manifestOf(entry, ledgerDir)
	if err != nil {
		return fmt.Errorf("the tool %s: %w", name, err)
	}
	declared, _ := c.Policy.Tool(name)
	if err := manifest.Check(declared.Risk, declared.Capabilities); err != nil {
		return fmt.Errorf("the tool %s: %w; its risk and capabilities are those under \"tools:\" in the policy", name, err)
	}
	wasm, err := sandbox.ReadModule(c.resolve(entry.Module))
	if err != nil {
		return fmt.Errorf("the tool %s: %w", name, err)
	}
	tool, err := a.box.Tool(ctx, name, wasm, manifest)
	if err != nil {
		return err
	}
	tool.ArgumentSchema, tool.Idempotent = string(entry.Arguments), entry.Idempotent
	a.Engine.Tools = append(a.Engine.Tools, tool)
	a.Planner.Tools = append(a.Planner.Tools, model.Tool{Name: name, Description: entry.Description, Schema: json.RawMessage(entry.Arguments)})
	return nil
}

// manifestOf resolves the folders, and refuses one through which a tool could reach the ledger's keys or change what governs it.
func (c *Config) manifestOf(entry toolEntry, ledgerDir string) (sandbox.Manifest, error) {
	governing := []string{c.path, c.resolve(c.file.Policy)}
	for _, other := range c.file.Tools {
		governing = append(governing, c.resolve(other.Module))
	}
	manifest := entry.Manifest
	manifest.Folders = map[string]sandbox.Folder{}
	for name, folder := range entry.Manifest.Folders {
		folder.Path = c.resolve(folder.Path)
		if paths.Overlap(folder.Path, ledgerDir) {
			return manifest, fmt.Errorf("its folder %s overlaps the ledger's, which holds the keys; give it a folder of its own", name)
		}
		for _, path := range governing {
			if folder.Writable && path != "" && paths.Holds(folder.Path, path) {
				return manifest, fmt.Errorf("its folder %s is writable and holds %s; give it a folder of its own", name, path)
			}
		}
		manifest.Folders[name] = folder
	}
	return manifest, nil
}
