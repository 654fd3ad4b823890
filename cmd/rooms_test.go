package cmd

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/docket-ledger/docket/"

// rooms lists the other rooms that each may import. A folder belongs to the longest name that it begins with.
var rooms = map[string][]string{
	"event":            {},
	"merkle":           {},
	"projections":      {"event"},
	"verify":           {"event", "merkle", "projections"},
	"signer":           {"verify"},
	"ledger":           {"event", "merkle", "signer", "verify", "internal/modules"},
	"engine/gate":      {"event", "merkle", "projections", "verify", "signer", "engine/internal"},
	"engine/approval":  {"event", "projections", "engine/gate", "engine/internal"},
	"engine/internal":  {"event", "projections"},
	"engine":           {"event", "merkle", "projections", "verify", "signer", "ledger", "engine/gate", "engine/approval", "engine/internal"},
	"engine/model":     {"event", "ledger", "engine", "engine/internal"},
	"engine/review":    {"event", "engine", "engine/model", "engine/internal"},
	"engine/sandbox":   {"event", "merkle", "projections", "verify", "signer", "ledger", "engine/gate", "engine/internal", "engine", "internal/modules"},
	"engine/shadow":    {"event", "merkle", "projections", "verify", "signer", "engine/gate", "engine/internal"},
	"client":           {"event", "projections", "engine/gate", "engine/approval"},
	"server":           {"event", "merkle", "projections", "verify", "signer", "ledger", "engine/gate", "engine/approval", "engine", "client", "internal"},
	"testvectors":      {"event", "merkle", "projections", "verify", "signer", "engine/gate", "engine/shadow"},
	"internal":         {"event", "merkle", "projections", "verify", "signer", "ledger", "engine/gate", "engine/approval", "engine", "engine/model", "engine/review", "engine/sandbox", "engine/shadow", "examples"},
	"internal/modules": {"event"},
	"examples":         {"event", "merkle", "projections", "verify", "signer", "ledger", "engine/gate", "engine/approval", "engine", "engine/model", "engine/review", "engine/sandbox", "engine/shadow", "server", "client"},
	"cmd":              {"event", "merkle", "projections", "verify", "signer", "ledger", "engine/gate", "engine/approval", "engine", "engine/sandbox", "engine/shadow", "server", "client", "internal"},
}

// readers are the packages that only read the formats of transcripts. Any room but event's may import
// them, and they import nothing of the project but each other and event.
var readers = []string{"internal/rawjson", "internal/provider", "internal/importer/otlp", "internal/unread"}

func isReader(importPath string) bool {
	return slices.Contains(readers, strings.TrimPrefix(importPath, module))
}

// leaves import no room, and every room may import them.
var leaves = []string{"internal/certificate", "internal/endorsement", "internal/paths", "internal/rfc3161"}

func roomOf(importPath string) (room string) {
	for _, name := range slices.AppendSeq(slices.Clone(leaves), maps.Keys(rooms)) {
		if strings.HasPrefix(importPath+"/", module+name+"/") && len(name) > len(room) {
			room = name
		}
	}
	return room
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	list := exec.Command("go", append([]string{"list"}, args...)...)
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := list.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestRoomsImportOnlyWhatTheyMay(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../...") {
		packages := strings.Fields(line)
		room := roomOf(packages[0])
		if room == "" {
			t.Errorf("%s is in no room", packages[0])
		}
		for _, imported := range packages[1:] {
			other := roomOf(imported)
			allowed := other == room || slices.Contains(slices.Concat(rooms[room], leaves), other) || isReader(imported) && room != "event"
			if isReader(packages[0]) {
				allowed = other == "event" || isReader(imported)
			}
			if other != "" && !allowed {
				t.Errorf("%s imports %s", packages[0], imported)
			}
		}
	}
}

func TestTheVerifierLinksNoStoreNetworkOrDevice(t *testing.T) {
	for _, linked := range goList(t, "-deps", "./docket-verify") {
		if linked == "net/http" || strings.Contains(linked, "pebble") || strings.Contains(linked, "tpm2/transport/") {
			t.Errorf("docket-verify links %s", linked)
		}
	}
}

func TestTheClientLinksNoStore(t *testing.T) {
	for _, linked := range goList(t, "-deps", "../client") {
		if strings.Contains(linked, "pebble") {
			t.Errorf("the client links %s", linked)
		}
	}
}

func TestTheProgramsLinkNoModelSDK(t *testing.T) {
	for _, linked := range goList(t, "-deps", "./...") {
		if strings.HasPrefix(linked, "github.com/openai/") || strings.HasPrefix(linked, "github.com/anthropics/") {
			t.Errorf("a program links %s", linked)
		}
	}
}

func TestTheEngineLinksNoSandbox(t *testing.T) {
	for _, linked := range goList(t, "-deps", "../engine", "../engine/model", "../engine/review", "./docket-verify") {
		if strings.Contains(linked, "wazero") {
			t.Errorf("the engine, its planner and voters, or the verifier link %s", linked)
		}
	}
}

func TestTheEngineLinksNoProofSystem(t *testing.T) {
	for _, linked := range goList(t, "-deps", "../engine") {
		if strings.Contains(linked, "gnark") {
			t.Errorf("the engine links %s", linked)
		}
	}
}

func TestTheRootModuleReplacesNothing(t *testing.T) {
	content, err := os.ReadFile("../go.mod")
	if err != nil || strings.Contains(string(content), "=>") {
		t.Errorf("go.mod has a replace directive, or cannot be read: %v", err)
	}
}
