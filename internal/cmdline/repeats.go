// Package cmdline holds the rules that the command lines of both programs follow.
package cmdline

import (
	"fmt"

	"github.com/spf13/pflag"
)

// RefuseRepeats fails if args, which flags has parsed, give two values to a flag that keeps only the last.
func RefuseRepeats(flags *pflag.FlagSet, args []string) error {
	given := map[string]string{}
	return flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		earlier, repeated := given[flag.Name]
		if _, gathers := flag.Value.(pflag.SliceValue); repeated && !gathers && value != earlier {
			return fmt.Errorf("--%s is given more than once, and takes one value", flag.Name)
		}
		given[flag.Name] = value
		return nil
	})
}
