package objects

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
)

// refusal is a store's answer that waiting will not change.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func (b *bucket) Replace(ctx context.Context, name string, content []byte) error {
	if err := b.put(ctx, name, content, minio.PutObjectOptions{}); err != nil {
		return err
	}
	return b.removeVersions(ctx, b.prefix+name, true)
}

func (b *bucket) Remove(ctx context.Context, name string) error {
	return b.removeVersions(ctx, b.prefix+name, false)
}

// removeVersions names each version, since a plain delete only hides the latest. It then looks
// again, because a delete answers the same whether or not it has removed anything.
func (b *bucket) removeVersions(ctx context.Context, key string, keepLatest bool) error {
	doomed, err := b.versionsToRemove(ctx, key, keepLatest)
	if err != nil || len(doomed) == 0 {
		return err
	}
	for _, version := range doomed {
		ctx, cancel := within(ctx, 0)
		err := b.client.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{VersionID: version})
		if cancel(); err != nil {
			return explain(err, "s3:DeleteObjectVersion and s3:DeleteObject, and no object lock")
		}
	}
	left, err := b.versionsToRemove(ctx, key, keepLatest)
	if err == nil && slices.ContainsFunc(left, func(version string) bool { return slices.Contains(doomed, version) }) {
		return refuse("the store keeps a version that it says it has deleted")
	}
	return err
}

// versionsToRemove has the latest last, so that a listing finds the name for as long as anything of it is left.
func (b *bucket) versionsToRemove(ctx context.Context, key string, keepLatest bool) ([]string, error) {
	var earlier []string
	var latest []minio.ObjectInfo
	for version, err := range b.versions(ctx, key) {
		switch {
		case err != nil:
			return nil, err
		case version.Key != key:
		case version.IsLatest:
			latest = append(latest, version)
		default:
			earlier = append(earlier, version.VersionID)
		}
	}
	if len(earlier)+len(latest) == 0 {
		exists, err := b.checkUnversioned(ctx, key)
		if err != nil || !exists || keepLatest {
			return nil, err
		}
		return []string{""}, nil
	}
	if !keepLatest {
		for _, version := range latest {
			earlier = append(earlier, version.VersionID)
		}
	} else if len(latest) != 1 || latest[0].IsDeleteMarker || slices.Contains(earlier, "") {
		// To guess could destroy the only copy.
		return nil, refuse("the store's listing of versions does not tell the current one from the others")
	}
	return earlier, nil
}

// checkUnversioned is for an object that no listing of versions shows. That is sound only if it has none.
func (b *bucket) checkUnversioned(ctx context.Context, key string) (exists bool, _ error) {
	ctx, cancel := within(ctx, 0)
	defer cancel()
	info, err := b.client.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
	if info.VersionID != "" && info.VersionID != "null" {
		return false, refuse("the store keeps versions, and does not list them")
	}
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return false, nil
	}
	return err == nil, explain(err, rightsToRead)
}

// versions yields nothing on a service that does not implement the listing, such as Garage.
func (b *bucket) versions(ctx context.Context, prefix string) iter.Seq2[minio.ObjectInfo, error] {
	return func(yield func(minio.ObjectInfo, error) bool) {
		for version, err := range b.list(ctx, minio.ListObjectsOptions{Prefix: prefix, WithVersions: true}) {
			switch {
			case notImplemented(err):
				return
			case isUnreadable(err):
				err = refuse("the store does not list versions in the form that Amazon S3 does (%.200w)", err)
			}
			if !yield(version, explain(err, "s3:ListBucketVersions")) {
				return
			}
		}
	}
}

// isUnreadable reports whether a request was answered with a success that the client cannot decode.
func isUnreadable(err error) bool {
	_, unsigned := errors.AsType[credentialsError](err)
	_, unsent := errors.AsType[*url.Error](err)
	return err != nil && !unsigned && !unsent && !isCutOff(err) && statusOf(err) == 0
}

func (b *bucket) Superseded(ctx context.Context, folder string) (names []string, _ error) {
	listed := false
	for version, err := range b.versions(ctx, b.prefix+folder+"/") {
		if err != nil {
			return nil, err
		}
		if listed = true; !version.IsLatest && !version.IsDeleteMarker {
			names = append(names, strings.TrimPrefix(version.Key, b.prefix))
		}
	}
	if !listed {
		for name, err := range b.List(ctx, folder, "") {
			if err == nil {
				_, err = b.checkUnversioned(ctx, b.prefix+name)
			}
			return nil, err
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (b *bucket) CheckErasable(ctx context.Context, scratch string) error {
	limited, cancel := within(ctx, 0)
	defer cancel()
	// A bucket without object lock answers with a failure, and so does one that may not be asked.
	if _, mode, _, _, err := b.client.GetObjectLockConfig(limited, b.name); err == nil && mode != nil {
		return fmt.Errorf("%w: it has object lock with a default retention", ErrUnerasable)
	}
	err := b.tryErasure(ctx, scratch)
	if _, refused := errors.AsType[refusal](err); refused {
		return fmt.Errorf("%w: %w", ErrUnerasable, err)
	}
	return err
}

func (b *bucket) tryErasure(ctx context.Context, scratch string) error {
	// This comes first, so that attempts which fail do not pile up versions.
	if err := b.Remove(ctx, scratch); err != nil {
		return err
	}
	for range 2 {
		if err := b.Replace(ctx, scratch, []byte("This file tries the rights that an erasure needs.\n")); err != nil {
			return err
		}
	}
	return b.Remove(ctx, scratch)
}

func notImplemented(err error) bool {
	return statusOf(err) == http.StatusNotImplemented || minio.ToErrorResponse(err).Code == minio.NotImplemented
}
