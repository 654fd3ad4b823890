package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/cmdline"
	"github.com/docket-ledger/docket/internal/completion"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report"
	"github.com/docket-ledger/docket/verify"
)

func tools() []*cobra.Command {
	all := []*cobra.Command{pinTool(), challengeTool(), confirmTool()}
	for _, tool := range all {
		tool.Flags().Bool("json", false, "print one JSON object")
		tool.DisableFlagsInUseLine = true
	}
	return append(all, completion.Command())
}

// toolNamed returns the command that the first argument names, if any. After a flag, a name is evidence and never a command.
func toolNamed(args []string) *cobra.Command {
	for _, tool := range tools() {
		if len(args) > 0 && args[0] == tool.Name() {
			return tool
		}
	}
	return nil
}

func runTool(tool *cobra.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{Use: "docket-verify"}
	root.AddCommand(tool)
	root.SetIn(stdin)
	root.SetOut(stdout)
	err := execute(tool, args)
	if err == nil {
		return 0
	}
	outcome := report.New(nil, err)
	fmt.Fprintf(stderr, "docket-verify: %s\nhint: see %s --help\n", output.Line(outcome.Reason), tool.CommandPath())
	return outcome.ExitCode()
}

func printResult(tool *cobra.Command, fields map[string]string, text string) error {
	if asJSON, _ := tool.Flags().GetBool("json"); asJSON {
		return output.JSONLine(tool.OutOrStdout(), fields)
	}
	_, err := io.WriteString(tool.OutOrStdout(), text)
	return err
}

func pinTool() *cobra.Command {
	return &cobra.Command{
		Use:   "pin tpm-root|timestamp-root CERTIFICATES",
		Short: "Pin certificates in a trust file",
		Long:  "Print the lines of a trust file that pin the certificates in a PEM or DER file.",
		RunE: func(tool *cobra.Command, args []string) error {
			if len(args) != 2 || args[0] != string(verify.TPMRoot) && args[0] != string(verify.TimestampRoot) {
				return errors.New("expected: " + tool.UseLine())
			}
			file, err := output.ReadSmallFile(args[1])
			if err != nil {
				return err
			}
			lines, err := verify.FormatRoots(verify.RootKind(args[0]), file)
			if err != nil {
				return fmt.Errorf("%s: %w", args[1], err)
			}
			return printResult(tool, map[string]string{"trust": lines}, lines)
		},
	}
}

func challengeTool() *cobra.Command {
	f := flags{demands: cmdline.Demands{AllowCompact: true}}
	var path, keep string
	tool := &cobra.Command{
		Use:   "tpm-challenge --trust FILE EVIDENCE -o CHALLENGE --keep PENDING",
		Short: "Write a challenge for the TPM behind the evidence",
		Long: `Write a challenge that only the TPM behind the evidence can answer. The trust file must
pin its maker as a tpm-root. Send CHALLENGE to the operator, for docket key activate.
Keep PENDING where the operator cannot change it, for docket-verify tpm-confirm.`,
		RunE: func(tool *cobra.Command, args []string) error {
			if len(args) != 1 || path == "" || keep == "" || filepath.Clean(path) == filepath.Clean(keep) {
				return errors.New("expected, with two different files to write: " + tool.UseLine())
			}
			result, err := f.verify(args[0], tool.InOrStdin())
			// The challenge is about the key, whatever the runs did.
			if failure, ok := errors.AsType[*verify.Failure](err); ok && failure.Result != nil {
				result = failure.Result
			} else if err != nil {
				return err
			}
			if err := saveChallenge(result.TPM, path, keep); err != nil {
				return err
			}
			text := fmt.Sprintf("Send %s to the operator, and keep %s\n", output.Line(path), output.Line(keep))
			return printResult(tool, map[string]string{"file": path, "pending": keep, "key": result.Key}, text)
		},
	}
	tool.Flags().StringVar(&f.trust, "trust", "", "the trust `FILE`")
	tool.Flags().StringVarP(&path, "output", "o", "", "write the challenge to this `FILE`")
	tool.Flags().StringVar(&keep, "keep", "", "write what checks the answer to this `FILE`")
	return tool
}

func saveChallenge(tpm *verify.TPM, path, keep string) error {
	challenge, pending, err := tpm.Challenge()
	if err != nil {
		return err
	}
	if err := output.SaveFileAs(output.Public, path, challenge); err != nil {
		return err
	}
	if err = output.SaveFile(keep, pending); err != nil {
		if info, statErr := os.Lstat(path); statErr == nil && info.Mode().IsRegular() {
			_ = os.Remove(path) // nobody could check its answer
		}
	}
	return err
}

func confirmTool() *cobra.Command {
	return &cobra.Command{
		Use:   "tpm-confirm PENDING RESPONSE",
		Short: "Check the answer to a challenge",
		Long:  "Check the operator's answer to a challenge, and print the line to add to the trust file.",
		RunE: func(tool *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("expected: " + tool.UseLine())
			}
			pending, pendingErr := output.ReadSmallFile(args[0])
			response, responseErr := output.ReadSmallFile(args[1])
			if err := cmp.Or(pendingErr, responseErr); err != nil {
				return err
			}
			line, err := verify.ConfirmActivation(pending, response)
			if err != nil {
				return err
			}
			return printResult(tool, map[string]string{"trust": line}, line)
		},
	}
}
