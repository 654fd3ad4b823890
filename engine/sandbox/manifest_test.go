package sandbox

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

const wholeManifest = `
memory: 32 MB
time: 1.5s
output: 2048
network:
  - GET https://*.example.com/*
private_addresses: [10.0.0.5]
folders:
  data: &data {path: ./data}
  same: *data
  out: {path: /srv/out, writable: true}
env: {PORT: 080, LANG: de}
clock: yes
random: true
output_schema: {type: object, required: [2026-01-31]}
`

func TestAManifestIsTheSameInYAMLAndJSON(t *testing.T) {
	want := Manifest{
		Memory: 32e6, Time: 1500 * time.Millisecond, Output: 2048, Network: []string{"GET https://*.example.com/*"},
		PrivateAddresses: []netip.Addr{netip.MustParseAddr("10.0.0.5")}, Env: map[string]string{"PORT": "080", "LANG": "de"}, Clock: true, Random: true,
		Folders:      map[string]Folder{"data": {Path: "./data"}, "same": {Path: "./data"}, "out": {"/srv/out", true}},
		OutputSchema: `{"required":["2026-01-31"],"type":"object"}`,
	}
	for _, text := range []string{
		wholeManifest, "\ufeff---" + strings.ReplaceAll(wholeManifest, "\n", "\r\n") + "---\n", string(must(yaml.Marshal(want))),
		string(must(json.Marshal(want))), "\ufeff" + strings.ReplaceAll(string(must(json.Marshal(want))), "/", `\/`),
	} {
		if got, err := ParseManifest([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v and %v", text, got, err)
		}
	}
}

func TestAnEmptyManifestGrantsNothingUnderTheDefaultLimits(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "{}", "network:\nfolders:\n"} {
		g := must(must(ParseManifest([]byte(text))).compile())
		if len(g.capabilities()) > 0 || g.Memory != 64<<20 || g.Time != 5*time.Second || g.Output != 1<<20 {
			t.Errorf("%q gives %+v", text, g)
		}
	}
}

func TestAFaultInAManifestIsNamed(t *testing.T) {
	for text, says := range map[string]string{
		"clock: true\nmemroy: 1MB":        `line 2: unknown key "memroy"`,
		"clock: true\nclock: false":       "already defined",
		`{"clock":false,"Clock":true}`:    "comes twice",
		`{"sockets":[]}`:                  "sockets",
		`{"time":5}`:                      "time cannot be a JSON number",
		"clock: true\n---\nrandom: true":  "one YAML document",
		"- clock":                         "line 1: expected keys",
		"clock: maybe":                    "line 1: clock",
		"time: 5":                         "with its unit",
		"time: 0s":                        "above zero",
		"time: 11m":                       "to 10m",
		"memory: 64":                      "not 64B",
		"memory: 1.5GB":                   "whole size",
		"memory: 9999999999999GB":         "whole size",
		"output: 0":                       "above zero",
		"output: 1GiB":                    "to 64MiB",
		"network: [example.com]":          "a method and a URL",
		"private_addresses: [10.0.0.0/8]": "10.0.0.0/8",
		`private_addresses: [""]`:         "one IP address",
		"folders: {data: ./data}":         "path, writable",
		"folders: {data: {path: ., writeable: true}}": `unknown key "writeable"`,
		"folders: {/data: {path: .}}":                 "one word",
		"folders: {data: {}}":                         "no path",
		"env: {A=B: c}":                               "name of a variable",
		"env: {DOCKET_IDEMPOTENCY_KEY: c}":            "name of a variable",
		`{"env":{"HOME":null}}`:                       "HOME has no value",
		"env: {HOME: }":                               "HOME has no value",
		"output_schema: {type: thing}":                "schema",
		`output_schema: {$ref: "file:///a"}`:          "schema",
		strings.Repeat("#", maxManifestSize+1):        "1 MiB",
	} {
		if _, err := ParseManifest([]byte(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.80q gives %v, want %q", text, err, says)
		}
	}
}

// What is recorded must be read again as the same grants.
func FuzzParseManifest(f *testing.F) {
	f.Add([]byte(wholeManifest))
	f.Add([]byte(`{"memory":65536,"output_schema":"true"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := ParseManifest(text)
		if err != nil {
			return
		}
		var again Manifest
		if err := json.Unmarshal(must(json.Marshal(m)), &again); err != nil || !reflect.DeepEqual(must(again.Capabilities()), must(m.Capabilities())) {
			t.Errorf("%+v is read again as %+v, %v", m, again, err)
		}
	})
}
