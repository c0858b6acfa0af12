package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/ikada-io/ikada/internal/vfs"
)

// kafkaFiles are what Kafka keeps at the top of a data or metadata directory, with ZooKeeper or
// with KRaft. Ikada makes none of them.
var kafkaFiles = []string{
	"meta.properties", "bootstrap.checkpoint", "__cluster_metadata-0", ".kafka_cleanshutdown",
	"recovery-point-offset-checkpoint", "replication-offset-checkpoint", "log-start-offset-checkpoint", "cleaner-offset-checkpoint",
}

// brokerFiles show that an Ikada broker has used a directory.
var brokerFiles = []string{"enrolment", "__cluster_metadata"}

// RefuseKafkaDirs fails if one of the directories is Kafka's, or lies inside one that is. It only
// reads, and must be called before anything is written to any of them. Kafka locks its directories in
// another way than Ikada, so its lock would not keep a broker out.
func RefuseKafkaDirs(files vfs.FS, dirs ...string) error {
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		if err := refuseKafkaDir(files, dir); err != nil {
			return err
		}
	}
	return nil
}

// refuseKafkaDir checks dir and its parents, up to the first parent that exists, because Kafka does
// not start with an unknown directory among its partitions. A directory that already holds an Ikada
// broker's data is accepted even if it has Kafka's files too, so that such a broker still starts.
func refuseKafkaDir(files vfs.FS, dir string) error {
	for path := dir; firstPresent(files, path, brokerFiles) == ""; path = filepath.Dir(path) {
		if name := firstPresent(files, path, kafkaFiles); name != "" {
			return fmt.Errorf("%s is a directory of Apache Kafka, as it holds %s, and has been left as it is; Ikada cannot use Kafka's data, "+
				"so give it a directory of its own outside that one, with --data-dir or with log.dirs and metadata.log.dir", path, name)
		}
		// The parent of a directory on a disk that has failed or hangs may be on that disk too.
		_, err := files.Size(path)
		if path == filepath.Dir(path) || path != dir && !errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) {
			break
		}
	}
	return nil
}

// firstPresent returns the first of the names that exists in dir, or "".
func firstPresent(files vfs.FS, dir string, names []string) string {
	i := slices.IndexFunc(names, func(name string) bool {
		_, err := files.Size(filepath.Join(dir, name))
		return err == nil
	})
	if i < 0 {
		return ""
	}
	return names[i]
}
