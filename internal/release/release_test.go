package main

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/completion"
)

const host = runtime.GOOS + "/" + runtime.GOARCH

func TestAReleaseForThisSystem(t *testing.T) {
	if !slices.Contains(allTargets, host) || runtime.GOOS != "linux" {
		t.Skip("this uses the programs of a Linux system that has an archive")
	}
	python, repository, user := needPython(t), projectRepository(t), emptyPlace(t)
	// With the flags of this test's own build, nothing has to be compiled again.
	r := &release{checkout: repository.dir, version: "v1.2.3-rc.4", targets: []string{host}, goFlags: user.run("go", "env", "GOFLAGS"), log: io.Discard}
	out := place{t: t, dir: user.path("out")}
	check(t, r.write(t.Context(), out.dir))

	const wheel, sdist = "docket_ledger-1.2.3rc4-py3-none-any.whl", "docket_ledger-1.2.3rc4.tar.gz"
	folder := "docket_1.2.3-rc.4_linux_" + runtime.GOARCH
	out.expect(strings.Join([]string{"BUILD.txt", folder + ".tar.gz", wheel, sdist, "verify.html"}, ": OK\n")+": OK", "sha256sum", "--strict", "-c", "SHA256SUMS")
	out.expect("commit "+repository.run("git", "rev-parse", "HEAD")+"\ngo "+runtime.Version(), "cat", "BUILD.txt")
	user.run("tar", "-xzf", out.path(folder+".tar.gz"))
	bin := user.path(folder)

	t.Run("contents", func(t *testing.T) {
		archive := place{t: t, dir: bin}
		for name, source := range map[string]string{
			"LICENSE": "LICENSE", "README.md": "README.md", "SPEC.md": "SPEC.md", "docs/installing.md": "docs/installing.md",
			"CHANGELOG.md": "CHANGELOG.md", "verify.html": webVerifier, "../out/verify.html": webVerifier,
		} {
			archive.run("cmp", name, repository.path(source))
		}
		for _, notice := range []string{runtime.Version() + "/LICENSE", "/pebble/v2@.*/LICENSE", "/client_golang@.*/NOTICE", "/compress@.*/s2/LICENSE"} {
			archive.run("grep", "^======== .*"+notice+"$", "NOTICES.txt")
		}
	})
	t.Run("demo", func(t *testing.T) { tryPrograms(t, bin, r.version) })
	t.Run("completion", func(t *testing.T) { tryCompletion(t, bin) })
	t.Run("wheel", func(t *testing.T) { tryPythonPackage(t, python, out.path(wheel)) })
	t.Run("sdist", func(t *testing.T) {
		// With no index to get setuptools from, the build borrows it.
		builder := emptyPlace(t)
		builder.run(python, "-m", "pip", "wheel", "--no-index", "--no-build-isolation", "--no-cache-dir", out.path(sdist))
		tryPythonPackage(t, python, builder.path(wheel))
	})
}

func tryCompletion(t *testing.T, bin string) {
	user := emptyPlace(t, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	for _, program := range programs {
		for _, shell := range completion.Shells {
			user.expect(user.run(filepath.Join(bin, program), "completion", shell.Name), "cat", filepath.Join(bin, "completions", shell.File(program)))
		}
	}
	const library = "/usr/share/bash-completion/bash_completion"
	need(t, "bash-completion", "bash", library)
	const pressTab = `source "$1"; source "$2"; COMP_LINE=$3; COMP_POINT=${#3}; COMP_WORDS=($3); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		[[ $(complete -p "${COMP_WORDS[0]}") =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}"; echo "${COMPREPLY[*]}"`
	for line, want := range map[string]string{
		"docket dem":                         "demo",
		"docket demo --ou":                   "--out",
		"docket completion po":               "powershell",
		"docket-verify --tru":                "--trust",
		"docket-verify --require-conduct as": "as-recorded",
		"docket-verify tpm-challenge --ke":   "--keep",
	} {
		script := filepath.Join(bin, "completions", strings.Fields(line)[0]+".bash")
		if got := user.run("bash", "-c", pressTab, "bash", library, script, line); got != want {
			t.Errorf("bash completes %q with %q, want %q", line, got, want)
		}
	}
}

func tryPythonPackage(t *testing.T, python, wheel string) {
	user := emptyPlace(t)
	user.run(python, "-m", "venv", "--without-pip", "fresh")
	fresh := user.path("fresh", "bin", "python")
	user.run(python, "-m", "pip", "--python", fresh, "install", "--no-index", wheel)
	const prelude = "import docket, importlib.metadata, pathlib; package = importlib.metadata.distribution('docket-ledger'); "
	for expression, want := range map[string]string{
		"docket.Docket.__name__, docket.__file__":                      "Docket " + user.path("fresh"),
		"pathlib.Path(docket.__file__).with_name('py.typed').exists()": "True",
		"package.version":                       "1.2.3rc4",
		"package.read_text('licenses/LICENSE')": strings.TrimSpace(place{t: t, dir: "../.."}.read("LICENSE")),
		"package.metadata['Description']":       "# docket-ledger",
	} {
		user.expect(want, fresh, "-I", "-c", prelude+"print("+expression+")")
	}
}

func TestARefusedReleaseLeavesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(r *release, repository, parent place)
		want    string
	}{
		"no v":             {func(r *release, _, _ place) { r.version = "1.0.0" }, "not a version"},
		"short":            {func(r *release, _, _ place) { r.version = "v1.0" }, "not a version"},
		"leading zero":     {func(r *release, _, _ place) { r.version = "v1.00.0" }, "not a version"},
		"another module":   {func(r *release, _, _ place) { r.version = "v2.0.0" }, "not a version"},
		"a linker flag":    {func(r *release, _, _ place) { r.version = "v1.0.0 -X a=b" }, "not a version"},
		"unknown target":   {func(r *release, _, _ place) { r.targets = []string{"linux"} }, `the target "linux"`},
		"existing folder":  {func(_ *release, _, parent place) { parent.write("out/kept", "") }, "must not exist"},
		"changed file":     {func(_ *release, repository, _ place) { repository.write("temporal/go.mod", "changed") }, "M temporal/go.mod"},
		"untracked file":   {func(_ *release, repository, _ place) { repository.write("new.go", "") }, "?? new.go"},
		"a failure midway": {func(*release, place, place) {}, "pyproject.toml"},
		"tag elsewhere": {func(_ *release, repository, _ place) {
			repository.run("git", "tag", "v1.0.0")
			repository.write("later", "")
			repository.commit()
		}, "the tag v1.0.0 is on"},
		"no module zip": {func(_ *release, repository, _ place) {
			repository.write("it's.txt", "")
			repository.commit()
		}, "go install would refuse"},
	} {
		t.Run(name, func(t *testing.T) {
			repository, parent := emptyRepository(t), emptyPlace(t)
			repository.write("temporal/go.mod", "")
			repository.commit()
			r := &release{checkout: repository.dir, version: "v1.0.0", targets: allTargets, log: io.Discard}
			c.prepare(r, repository, parent)
			before := parent.run("ls", "-AR")
			if err := r.write(t.Context(), parent.path("out")); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if after := parent.run("ls", "-AR"); after != before {
				t.Errorf("there was %q, and now there is %q", before, after)
			}
		})
	}
}

func TestCodeWithoutALicenceIsRefused(t *testing.T) {
	module := emptyPlace(t)
	module.write("a/license.go", "package a")
	if err := (noticeSet{}).add("example.com/m@v1.0.0", module.dir, module.path("a")); err == nil || !strings.Contains(err.Error(), "no licence") {
		t.Errorf("got %v", err)
	}
}
