package version

// LevelJavaSubjects names a certificate's owner by Java's spelling of its subject. Below it the name stays the one that
// brokers of earlier releases give.
const LevelJavaSubjects int32 = 3
