package gate

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/docket-ledger/docket/event"
)

// node is a place in a policy file. Its methods refuse what they do not expect, with the line.
type node struct{ *yaml.Node }

func parseYAML(text string) (node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, second yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return node{}, errors.New("line 1: the policy is empty")
	}
	for err == nil {
		if err = decoder.Decode(&second); err == nil && !resolve(second.Content[0]).isNull() {
			return node{}, node{&second}.errorf("a policy is one YAML document, and a second begins here")
		}
	}
	if !errors.Is(err, io.EOF) {
		return node{}, withLine(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return resolve(document.Content[0]), checkExpansion(document.Content[0])
}

// withLine makes up for the library, which names every line of a syntax error but the first.
func withLine(message string) error {
	// The last two come without a line wherever they are.
	for _, prefix := range []string{"line ", "unknown anchor", "control characters"} {
		if strings.HasPrefix(message, prefix) {
			return errors.New(message)
		}
	}
	return errors.New("line 1: " + message)
}

// checkExpansion bounds what a document comes to once its aliases are followed.
func checkExpansion(root *yaml.Node) error {
	size := 0
	for queue := []*yaml.Node{root}; len(queue) > 0; queue = queue[1:] {
		n := resolve(queue[0])
		if size += len(n.Value) + len(n.Content); size > 2*MaxPolicySize {
			return n.errorf("with its aliases written out, the policy is past the text limit of 1 MiB")
		}
		queue = append(queue, n.Content...)
	}
	return nil
}

func resolve(n *yaml.Node) node {
	if n.Kind == yaml.AliasNode {
		return node{n.Alias}
	}
	return node{n}
}

func (n node) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
}

func (n node) isNull() bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// entries visits a mapping, whose keys must differ.
func (n node) entries(visit func(key, value node) error) error {
	if n.Kind != yaml.MappingNode && !n.isNull() {
		return n.errorf("expected keys with values")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := resolve(pair[0])
		if seen[key.Value] {
			return key.errorf("the key %.80q comes twice", key.Value)
		}
		seen[key.Value] = true
		if err := visit(key, resolve(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// fields is the keys that a mapping may have, each with the reader of its value.
type fields map[string]func(node) error

func (n node) read(known fields) error {
	return n.entries(func(key, value node) error {
		read, ok := known[key.Value]
		if !ok {
			return key.errorf("unknown key %.80q; expected %s", key.Value, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		return read(value)
	})
}

func each(read func(node) error) func(node) error {
	return func(n node) error {
		if n.Kind != yaml.SequenceNode && !n.isNull() {
			return n.errorf("expected a list")
		}
		for _, item := range n.Content {
			if err := read(resolve(item)); err != nil {
				return err
			}
		}
		return nil
	}
}

func text(into *string) func(node) error {
	return func(n node) error {
		if n.Kind != yaml.ScalarNode || n.isNull() {
			return n.errorf("expected text")
		}
		*into = n.Value
		return nil
	}
}

func choice[T ~string](into *T, allowed ...T) func(node) error {
	return func(n node) error {
		if *into = T(n.Value); !slices.Contains(allowed, *into) {
			return n.errorf("expected one of %v, not %.80q", allowed, n.Value)
		}
		return nil
	}
}

func number(into *uint64, least, most uint64) func(node) error {
	return func(n node) (err error) {
		// YAML readers disagree on whether a leading zero means octal.
		*into, err = strconv.ParseUint(n.Value, 10, 64)
		if err != nil || *into < least || *into > most || strconv.FormatUint(*into, 10) != n.Value {
			if most == event.MaxInteger {
				return n.errorf("expected a whole number of %d or more, not %.80q", least, n.Value)
			}
			return n.errorf("expected a whole number from %d to %d, not %.80q", least, most, n.Value)
		}
		return nil
	}
}
