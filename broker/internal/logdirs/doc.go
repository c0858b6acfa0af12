// Package logdirs gives a broker's directories identities, and finds them again at each start (KIP-858).
//
// Each log directory, and the directory of the metadata store, has a file directory.id. It holds the
// directory's own ID and a list of all the broker's directories. So any one of them shows that another is
// missing, and their paths and their order in log.dirs do not matter. A binary that does not know the
// file ignores it, so it is written at every cluster level.
//
// [Find] compares the configured directories with that list, and only reads. A directory on the list
// that is not found is missing, and nothing is written at its path, which may be a bare mount point. It
// leaves the list in one of three ways: there is evidence that its disk was replaced, the operator gives it
// up ([Forget]), or it is no longer configured and held no replica ([Layout.ForgetUnlisted]).
//
// [Layout.Save] writes the list, once the broker has locked the directories.
//
// A [Guard] keeps the broker from creating files where a directory has vanished, and from waiting at a
// start for one that hangs.
package logdirs
