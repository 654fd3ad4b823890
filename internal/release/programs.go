package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/internal/completion"
)

// keptSettings say where Go finds modules and keeps its work. None of them changes what it builds.
var keptSettings = []string{
	"GOAUTH", "GOCACHE", "GOINSECURE", "GOMODCACHE", "GONOPROXY", "GONOSUMDB", "GOPATH", "GOPROXY", "GOSUMDB", "GOTMPDIR", "GOTOOLCHAIN",
}

// goEnv returns an environment without the user's other Go settings, be they variables or saved by go env -w.
func (r *release) goEnv(ctx context.Context) ([]string, error) {
	answer, err := outputOf(ctx, r.source, nil, "go", append([]string{"env", "-json", "GOVERSION"}, keptSettings...)...)
	if err != nil {
		return nil, err
	}
	var settings map[string]string
	if err := json.Unmarshal([]byte(answer), &settings); err != nil {
		return nil, err
	}
	// This program's compressor shapes the archives too, so one version of Go must account for both.
	if settings["GOVERSION"] != runtime.Version() {
		return nil, fmt.Errorf("go is %s, and this command was built by %s", settings["GOVERSION"], runtime.Version())
	}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GO") })
	for _, name := range keptSettings {
		env = append(env, name+"="+settings[name])
	}
	return append(env, "GOENV=off", "GOWORK=off", "CGO_ENABLED=0", "GOFLAGS="+r.goFlags), nil
}

func (r *release) packPrograms(ctx context.Context) error {
	env, err := r.goEnv(ctx)
	if err != nil {
		return err
	}
	common, err := r.commonFiles()
	if err != nil {
		return err
	}
	for _, target := range r.targets {
		fmt.Fprintln(r.log, "building", target)
		system, processor, _ := strings.Cut(target, "/")
		files, err := r.build(ctx, slices.Concat(env, []string{"GOOS=" + system, "GOARCH=" + processor}), programs...)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		folder := fmt.Sprintf("docket_%s_%s_%s", strings.TrimPrefix(r.version, "v"), system, processor)
		files = append(files, common...)
		for i := range files {
			files[i].name = folder + "/" + files[i].name
		}
		extension := tarExtension
		if system == "windows" {
			extension = ".zip"
		}
		if err := r.saveArchive(folder+extension, files); err != nil {
			return err
		}
	}
	return nil
}

// build returns the named programs for one target, and the notices of the code in them.
func (r *release) build(ctx context.Context, env []string, names ...string) ([]file, error) {
	var packages []string
	for _, program := range names {
		packages = append(packages, "./cmd/"+program)
	}
	bin := filepath.Join(r.work, "bin")
	defer os.RemoveAll(bin)
	link := "-ldflags=-s -w -X " + modulePath + "/internal/output.release=" + r.version
	args := append([]string{"build", "-buildvcs=false", link, "-o", bin + string(filepath.Separator)}, packages...)
	if _, err := outputOf(ctx, r.source, env, "go", args...); err != nil {
		return nil, err
	}
	files, err := readFiles(os.DirFS(bin), ".")
	if err != nil {
		return nil, err
	}
	for i := range files {
		files[i].executable = true
	}
	text, err := notices(ctx, r.source, env, packages)
	return append(files, file{name: "NOTICES.txt", content: text}), err
}

// commonFiles returns what is the same in every archive.
func (r *release) commonFiles() ([]file, error) {
	source := os.DirFS(r.source)
	files, err := readFiles(source, "CHANGELOG.md", "LICENSE", "README.md", "SPEC.md", "docs")
	if err != nil {
		return nil, err
	}
	for _, program := range programs {
		for _, shell := range completion.Shells {
			var script bytes.Buffer
			if err := shell.Write(&script, program); err != nil {
				return nil, err
			}
			files = append(files, file{name: "completions/" + shell.File(program), content: script.Bytes()})
		}
	}
	page, err := fs.ReadFile(source, webVerifier)
	return append(files, file{name: "verify.html", content: page}), err
}
