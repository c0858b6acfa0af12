package raftfsm

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func backupOf(t *testing.T, records ...metadata.Record) []byte {
	image, _ := metadata.NewImage().Apply(7, records)
	data, err := Backup{image, 3, time.UnixMilli(1e12)}.MarshalBinary()
	require.NoError(t, err)
	return data
}

func clusterAt(level int32) metadata.Record {
	return metadata.Record{Cluster: &metadata.Cluster{ID: "k", Level: level}}
}

func TestABackupHoldsAFullCluster(t *testing.T) {
	const partitions = 200_000
	records := []metadata.Record{clusterAt(1)}
	for i := range int32(partitions) {
		id := metadata.TopicID{1, byte(i / 1000)}
		if i%1000 == 0 {
			records = append(records, metadata.Record{Topic: &metadata.Topic{ID: id, Name: fmt.Sprint("t", i), PartitionCount: 1000}})
		}
		replicas := []int32{i % 7, i%5 + 7, i%3 + 12}
		records = append(records, metadata.Record{Partition: &metadata.Partition{
			Key: metadata.TopicIDPartition{Topic: id, Partition: i % 1000}, Replicas: replicas, ISR: replicas, LeaderEpoch: i,
		}})
	}
	var read Backup
	require.NoError(t, read.UnmarshalBinary(backupOf(t, records...)))
	require.Equal(t, partitions, read.Image.PartitionCount())
	last := records[len(records)-1].Partition
	require.Equal(t, last, read.Image.Partition(last.Key))
}

func TestAFormat1BackupStaysReadable(t *testing.T) {
	text, err := os.ReadFile("testdata/format1-backup.hex")
	require.NoError(t, err)
	data, err := hex.DecodeString(string(bytes.Join(bytes.Fields(text), nil)))
	require.NoError(t, err)
	var read Backup
	require.NoError(t, read.UnmarshalBinary(data))
	want, _ := metadata.NewImage().Apply(7, append(brokerRecord(1), clusterAt(1)))
	require.Equal(t, slices.Collect(want.Records()), slices.Collect(read.Image.Records()))
	require.Equal(t, []any{uint64(7), uint64(3), int64(1e12)}, []any{read.Image.Version(), read.Term, read.Time.UnixMilli()})
}

func TestABackupThatIsNotIntactIsRefused(t *testing.T) {
	intact := backupOf(t, append(brokerRecord(1), clusterAt(1))...)
	for i := range intact {
		flipped := slices.Clone(intact)
		flipped[i] ^= 1 << (i % 8)
		require.Error(t, new(Backup).UnmarshalBinary(flipped), "with byte %d changed", i)
		require.Error(t, new(Backup).UnmarshalBinary(intact[:i]), "cut at %d", i)
	}
	require.ErrorIs(t, new(Backup).UnmarshalBinary(append(intact, 0)), frame.ErrCorrupt)
}

func TestABackupOfANewerReleaseIsRefused(t *testing.T) {
	require.ErrorContains(t, new(Backup).UnmarshalBinary(backupOf(t, clusterAt(version.MaxLevel+1))), "this binary supports levels")
	newer := backupOf(t, clusterAt(1))
	newer[backupSumEnd]++
	sum := sha256.Sum256(newer[backupSumEnd:])
	copy(newer[len(backupMagic):], sum[:])
	require.ErrorContains(t, new(Backup).UnmarshalBinary(newer), "format 2 is of a newer release")
}
