package gate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxFlaws bounds the work on a text that is full of them.
const maxFlaws = 10

// The characters are listed, and not taken from Unicode's tables, so that every build finds the same flaws.
const (
	// reordering is the embeddings, overrides and isolates, which can move the rest of a line.
	reordering = `\x{202a}-\x{202e}\x{2066}-\x{2069}`
	// unseen is the controls but tab and line feed, what Unicode 15.0 ignores by default, the other
	// format characters that have no glyph, and the blanks that pass for a space.
	unseen = `\x00-\x08\x0b-\x1f\x7f-\x{a0}\x{ad}\x{34f}\x{61c}\x{115f}\x{1160}\x{1680}\x{17b4}\x{17b5}\x{180b}-\x{180f}` +
		`\x{2000}-\x{200f}\x{2028}-\x{202f}\x{205f}-\x{206f}\x{2800}\x{3164}\x{fe00}-\x{fe0f}\x{feff}\x{ffa0}` +
		`\x{fff0}-\x{fffc}\x{13430}-\x{1343f}\x{1bca0}-\x{1bca3}\x{1d173}-\x{1d17a}\x{e0000}-\x{e0fff}`
)

var (
	notInProse = regexp.MustCompile(`[` + reordering + `]`)
	notInValue = regexp.MustCompile(`[` + unseen + `]`)
	notInKey   = regexp.MustCompile(`[\t\n` + unseen + `]`)

	// commentOrQuoted matches CEL's comments, and the tokens in which // does not begin one.
	commentOrQuoted = regexp.MustCompile(`(?s)//[^\n]*` +
		`|[rR][bB]?(?:""".*?"""|'''.*?'''|"[^"]*"|'[^']*')` +
		`|"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*'` + "|`[^`]*`")
)

// Flaws returns the reasons why [Parse] refuses the policy, each with its line, and at most ten: places where
// it does not do what a reader sees. Only a policy from [ParseRecorded] can have any.
func (p *Policy) Flaws() []string { return slices.Clone(p.flaws) }

type flawFinder struct {
	text  string
	flaws []string
}

func findFlaws(text string, root node) []string {
	f := &flawFinder{text: text}
	f.visit(root, "")
	// This leaves YAML's comments.
	if at := notInProse.FindStringIndex(text); at != nil {
		f.addCharacter(1+strings.Count(text[:at[0]], "\n"), text[at[0]:at[1]])
	}
	return f.flaws
}

// visit looks at the value of a key.
func (f *flawFinder) visit(n node, key string) {
	switch {
	case len(f.flaws) >= maxFlaws:
	case n.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			f.checkCharacters(resolve(pair[0]), notInKey)
			f.visit(resolve(pair[1]), resolve(pair[0]).Value)
		}
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			f.visit(resolve(item), "")
		}
	// Many languages need joiners and direction marks, and a reason decides nothing.
	case key == "reason":
		f.checkCharacters(n, notInProse)
	case key == "when":
		f.checkComments(n)
		fallthrough
	default:
		f.checkCharacters(n, notInValue)
	}
}

func (f *flawFinder) checkCharacters(n node, refused *regexp.Regexp) {
	at := refused.FindStringIndex(n.Value)
	if at == nil || len(f.flaws) >= maxFlaws {
		return
	}
	line := n.Line
	for _, start := range n.lineStarts(f.text) {
		if start.offset <= at[0] {
			line = start.line
		}
	}
	f.addCharacter(line, n.Value[at[0]:at[1]])
}

// checkComments finds the first line of a condition that YAML has joined to a comment, unless it is a comment too.
func (f *flawFinder) checkComments(n node) {
	if !strings.Contains(n.Value, "//") {
		return
	}
	starts := n.lineStarts(f.text)
	for _, token := range commentOrQuoted.FindAllStringIndex(n.Value, -1) {
		for ; len(starts) > 0 && starts[0].offset < token[1]; starts = starts[1:] {
			start := starts[0]
			if n.Value[token[0]] == '/' && start.offset > token[0] && !strings.HasPrefix(n.Value[start.offset:], "//") {
				f.add(start.line, `YAML joins this line to the // comment above it, so it is no part of the condition; `+
					`write "when: |", which keeps line ends`)
				return
			}
		}
	}
}

func (f *flawFinder) addCharacter(line int, character string) {
	f.add(line, fmt.Sprintf("it has %U, which a reader cannot see or which changes the direction of text; remove it",
		[]rune(character)[0]))
}

func (f *flawFinder) add(line int, problem string) {
	flaw := fmt.Sprintf("line %d: %s", line, problem)
	if len(f.flaws) < maxFlaws && !slices.Contains(f.flaws, flaw) {
		f.flaws = append(f.flaws, flaw)
	}
}
