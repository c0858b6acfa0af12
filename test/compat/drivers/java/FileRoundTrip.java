import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.clients.producer.RoundRobinPartitioner;
import org.apache.kafka.common.TopicPartition;

/**
 * Sends a text file to a topic, many lines to a record, and rebuilds it on standard output from what a consumer
 * finds at the positions that the producer was given.
 *
 * <p>Arguments: brokers, topic, codec, "get" or "callback", "key", "partition" or "round-robin", file.
 */
record FileRoundTrip(Job job, String waiting, String placement) {
    private static final int RECORD_CHARS = 64 << 10;
    private static final int KEYS = 17;

    private record Position(int partition, long offset) { }

    public static void main(String[] args) throws ExecutionException, InterruptedException, IOException {
        var job = new Job("", List.of(args[0].split(",")), args[1], args[2], "", "classic", 0, "");
        var trip = new FileRoundTrip(job, args[3], args[4]);
        trip.print(trip.send(Files.readString(Path.of(args[5]))));
    }

    private List<Position> send(String text) throws ExecutionException, InterruptedException {
        var settings = new HashMap<>(job.producerSettings());
        if ("round-robin".equals(placement)) {
            settings.put("partitioner.class", RoundRobinPartitioner.class);
        }
        var outcomes = new ArrayList<Future<RecordMetadata>>();
        try (var producer = new KafkaProducer<String, String>(settings)) {
            int partitions = producer.partitionsFor(job.topic()).size();
            for (int start = 0, end; start < text.length(); start = end) {
                end = text.indexOf('\n', Math.min(start + RECORD_CHARS, text.length() - 1)) + 1;
                outcomes.add(sendOne(producer, place(outcomes.size(), partitions, text.substring(start, end))));
            }
        }
        var positions = new ArrayList<Position>();
        for (var outcome : outcomes) {
            positions.add(new Position(outcome.get().partition(), outcome.get().offset()));
        }
        return positions;
    }

    /** A record that is placed explicitly has its partition's number as its key, for the tests to check. */
    private ProducerRecord<String, String> place(int index, int partitions, String lines) {
        int partition = index % partitions;
        return switch (placement) {
            case "key" -> new ProducerRecord<>(job.topic(), "key-" + index % KEYS, lines);
            case "partition" -> new ProducerRecord<>(job.topic(), partition, String.valueOf(partition), lines);
            case "round-robin" -> new ProducerRecord<>(job.topic(), lines);
            default -> throw new IllegalArgumentException("unknown placement " + placement);
        };
    }

    private Future<RecordMetadata> sendOne(KafkaProducer<String, String> producer,
            ProducerRecord<String, String> record) throws ExecutionException, InterruptedException {
        if ("get".equals(waiting)) {
            return CompletableFuture.completedFuture(producer.send(record).get());
        }
        var outcome = new CompletableFuture<RecordMetadata>();
        producer.send(record, (metadata, failure) -> {
            if (failure == null) {
                outcome.complete(metadata);
            } else {
                outcome.completeExceptionally(failure);
            }
        });
        return outcome;
    }

    private void print(List<Position> positions) throws IOException {
        var found = new HashMap<Position, String>();
        try (var consumer = new KafkaConsumer<String, String>(job.consumerSettings())) {
            consumer.assign(consumer.partitionsFor(job.topic()).stream()
                .map(partition -> new TopicPartition(job.topic(), partition.partition()))
                .toList());
            while (found.size() < positions.size()) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    found.put(new Position(record.partition(), record.offset()), record.value());
                }
            }
        }
        for (var position : positions) {
            System.out.write(found.get(position).getBytes(UTF_8));
        }
        System.out.flush();
    }
}
