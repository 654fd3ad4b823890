package cmd

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/manual"
)

var (
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)|src="([^"]+)"`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	flagName    = regexp.MustCompile(`(?:^|[\s\[])(--[a-z][a-z-]*)`)
	listedFlag  = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`)
	commandList = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	commandLine = regexp.MustCompile(`(?m)(?:^|\$ |\$\()(docket(?:-verify)?(?: [a-z][a-z-]*)*)\b( [^#|)\n]*)?`)
	goName      = regexp.MustCompile(`^\*?((?:[a-z]+\.)?[A-Z][a-z]\w*(?:\.[A-Z]\w*)?)(?:[({].*)?$`)
)

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.Join(match[1:], ""))
	}
	return found
}

func TestTheManualsLinksResolve(t *testing.T) {
	pages := manual.Pages(t)
	readme := pages[len(pages)-1]
	for _, page := range pages {
		if page.Name != readme.Name && !strings.Contains(readme.Prose, "(docs/"+page.Name+".md)") {
			t.Errorf("the README does not list %s", page.Name)
		}
		for _, target := range captures(link, codeSpan.ReplaceAllString(page.Prose, "")) {
			if strings.HasPrefix(target, "https://") {
				continue
			}
			file, anchor, _ := strings.Cut(target, "#")
			path := page.Path
			if file != "" {
				path = filepath.Join(filepath.Dir(path), file)
			}
			leadsThere := func(title string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-") == anchor
			}
			if _, err := os.Stat(path); err != nil || anchor != "" && !slices.ContainsFunc(captures(heading, manual.Read(t, path).Prose), leadsThere) {
				t.Errorf("%s links to %s, which is not there", page.Name, target)
			}
		}
	}
}

// addCommands adds the flags of a command and of those below it, as their help lists them.
func addCommands(t *testing.T, flags map[string][]string, command string) {
	words := strings.Fields(command + " --help")
	help, err := exec.Command(words[0], words[1:]...).Output()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	flags[command] = captures(listedFlag, string(help))
	for line := range strings.Lines(strings.Join(captures(commandList, string(help)), "")) {
		addCommands(t, flags, command+" "+strings.Fields(line)[0])
	}
}

func TestTheManualNamesTheCommandsAndFlagsThatThereAre(t *testing.T) {
	flags := map[string][]string{}
	for _, command := range []string{"docket", "docket-verify", "docket-verify pin", "docket-verify tpm-challenge", "docket-verify tpm-confirm"} {
		addCommands(t, flags, command)
	}
	var anyFlag []string
	for _, own := range flags {
		anyFlag = append(anyFlag, own...)
	}
	for _, page := range manual.Pages(t) {
		texts := captures(codeSpan, page.Prose)
		if page.Name == "commands" {
			for command := range flags {
				words := strings.Fields(command)
				isListed := func(span string) bool { return slices.Contains(strings.Fields(span), words[len(words)-1]) }
				if words[0] == "docket" && len(words) > 1 && words[1] != "help" && words[1] != "completion" && !slices.ContainsFunc(texts, isListed) {
					t.Errorf("commands.md lacks %s", command)
				}
			}
			// Its tables leave the program's name out.
			for _, row := range captures(regexp.MustCompile("(?m)^\\| `([^`]+)`"), page.Prose) {
				texts = append(texts, "docket "+strings.ReplaceAll(row, `\|`, ""))
			}
		}
		for _, span := range texts {
			if strings.HasPrefix(span, "--") {
				checkFlags(t, page, span, anyFlag)
			}
		}
		for _, block := range page.Blocks {
			texts = append(texts, strings.ReplaceAll(block.Text, "\\\n", ""))
		}
		for _, match := range commandLine.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
			command := match[1]
			for flags[command] == nil {
				// What follows a command that has none below it is an argument.
				command = command[:strings.LastIndex(command, " ")]
			}
			if command != match[1] && hasCommandsBelow(flags, command) {
				t.Errorf("%s: there is no command %s", page.Name, match[1])
			}
			own, _, _ := strings.Cut(match[0], " -- ")
			checkFlags(t, page, own, flags[command])
		}
	}
}

func hasCommandsBelow(flags map[string][]string, command string) bool {
	for other := range flags {
		if strings.HasPrefix(other, command+" ") {
			return true
		}
	}
	return false
}

func checkFlags(t *testing.T, page manual.Page, text string, known []string) {
	for _, flag := range captures(flagName, text) {
		if !slices.Contains(known, flag) {
			t.Errorf("%s: there is no %s for %s", page.Name, flag, text)
		}
	}
}

// notGo has the words in code spans that look like names of Docket's Go API, and are other people's or those of tests.
var notGo = strings.Fields(`HttpOnly Secure NaN Infinity Force crypto.Signer ssh.Signer errors.Is os.Getenv WorkerStopTimeout VmHWM
	PowerLossKeeps AnyFailedOperation EachFileOperationOfAnErasure EachRequestToTheMirror NoFileHolds OneFlippedBit NoLostTableBrings
	AnyFileThatIsDeleted ConsoleSpanExporter ToolMessage None`)

func TestTheManualNamesTheGoThatThereIs(t *testing.T) {
	declared := declaredNames(t)
	for _, page := range manual.Pages(t) {
		for _, span := range captures(codeSpan, page.Prose) {
			for _, name := range captures(goName, span) {
				// A variable has the name of its type, and a field is known by its type alone.
				asType := strings.ToUpper(name[:1]) + name[1:]
				if strings.Count(name, ".") == 2 {
					_, asType, _ = strings.Cut(name, ".")
				}
				if page.Name != "python" && !declared[name] && !declared[asType] && !slices.Contains(notGo, name) {
					t.Errorf("%s: no public package has %s", page.Name, name)
				}
			}
		}
	}
}

// declaredNames returns each name of the public packages: bare, and after that of its package or its type.
func declaredNames(t *testing.T) map[string]bool {
	declared := map[string]bool{}
	add := func(owner string, names ...*ast.Ident) {
		for _, name := range names {
			declared[name.Name], declared[owner+"."+name.Name] = true, true
		}
	}
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		private := []string{".git", ".ci", "internal", "testdata", "node_modules", "cmd", "examples", "bench", "interop"}
		if err == nil && entry.IsDir() && slices.Contains(private, entry.Name()) {
			return fs.SkipDir
		} else if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		var inType string
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				owner := file.Name.Name
				if node.Recv != nil {
					owner = strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*")
				}
				add(owner, node.Name)
				return false
			case *ast.ValueSpec:
				add(file.Name.Name, node.Names...)
				return false
			case *ast.TypeSpec:
				inType = node.Name.Name
				add(file.Name.Name, node.Name)
			case *ast.Field:
				add(inType, node.Names...)
			}
			return true
		})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return declared
}
