package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestItRunsItAll(t *testing.T) {
	var out strings.Builder
	dir := filepath.Join(t.TempDir(), "out")
	if err := run(t.Context(), &out, dir); err != nil {
		t.Fatal(err)
	}
	payments, _ := os.ReadDir(filepath.Join(dir, "payments"))
	if len(payments) != 1 {
		t.Fatalf("there are %d payments", len(payments))
	}
	receipt := strings.TrimSuffix(payments[0].Name(), ".txt")
	for _, want := range []string{"are scripted", "Escalated with 1 for and 2 against", receipt, "verified true", "the run is lawful."} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
}
