// Package schema checks JSON against schemas that can refer to nothing outside themselves.
package schema

import (
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schema is a compiled JSON Schema. Nil admits every value.
type Schema struct{ compiled *jsonschema.Schema }

// Compile returns nil for an empty text.
func Compile(text string) (*Schema, error) {
	if text == "" {
		return nil, nil
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	const location = "docket:///schema"
	compiler := jsonschema.NewCompiler()
	// An empty loader keeps a $ref from reading files.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.AssertFormat()
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, err
	}
	return &Schema{compiled}, nil
}

// Validate checks a parsed JSON value.
func (s *Schema) Validate(value any) error {
	if s == nil {
		return nil
	}
	err := s.compiled.Validate(value)
	if err == nil {
		return nil
	}
	// The first line only names the schema's made-up location.
	_, faults, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("the schema is not met: %.1000s", strings.Join(strings.Fields(faults), " "))
}
