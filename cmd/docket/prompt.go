package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/docket-ledger/docket/signer"
)

const passphraseVariable = "DOCKET_PASSPHRASE"

// passphrase returns a function that takes a passphrase from the environment, or asks for it.
func (a *app) passphrase(prompt string) func() ([]byte, error) {
	return func() ([]byte, error) {
		if given := os.Getenv(passphraseVariable); given != "" {
			return []byte(given), nil
		}
		if !isTerminal(os.Stdin) {
			return nil, signer.ErrPassphrase
		}
		stdin := int(os.Stdin.Fd())
		before, err := term.GetState(stdin)
		if err != nil {
			return nil, err
		}
		// An interrupted prompt must not leave the terminal without its echo.
		defer func() { _ = term.Restore(stdin, before) }()
		defer fmt.Fprintln(os.Stderr)
		return a.ask(prompt, func() ([]byte, error) { return term.ReadPassword(stdin) })
	}
}

// newPassphrase asks twice.
func (a *app) newPassphrase() ([]byte, error) {
	first, err := a.passphrase("New passphrase: ")()
	if err != nil {
		return nil, err
	}
	second, err := a.passphrase("The same again: ")()
	if err == nil && (len(first) == 0 || !bytes.Equal(first, second)) {
		err = errors.New("the passphrases are empty or differ")
	}
	return first, err
}

// ask waits for an answer or an interrupt.
func (a *app) ask(prompt string, read func() ([]byte, error)) ([]byte, error) {
	if err := a.out.Flush(); err != nil {
		return nil, err
	}
	fmt.Fprint(os.Stderr, prompt)
	var answer []byte
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-a.ctx.Done():
		return nil, a.ctx.Err()
	}
}

// confirm shows what is about to be done and, unless yes, asks.
func (a *app) confirm(subject, question string, yes bool) error {
	if fmt.Fprint(os.Stderr, subject); yes {
		return nil
	}
	answer, err := a.ask(question+" [y/N] ", func() ([]byte, error) { return bufio.NewReader(os.Stdin).ReadSlice('\n') })
	if !isTerminal(os.Stdin) || err != nil {
		fmt.Fprintln(os.Stderr)
	}
	switch answer := strings.ToLower(strings.TrimSpace(string(answer))); {
	case answer == "y" || answer == "yes":
		return nil
	case answer == "" && errors.Is(err, io.EOF):
		return hinted{errors.New("there was no answer, so nothing was recorded"), "--yes skips the question"}
	}
	return errors.New("nothing was recorded")
}
