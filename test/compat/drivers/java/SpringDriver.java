import java.io.IOException;
import java.util.Collection;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.ConsumerAwareRebalanceListener;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.support.TopicPartitionOffset;
import org.springframework.kafka.support.TopicPartitionOffset.SeekPosition;

/** Drives spring-kafka's template and listener container, which commits synchronously after each poll. */
final class SpringDriver implements Driver {
    public static void main(String[] args) throws IOException {
        new SpringDriver().serve();
    }

    @Override
    public void produce(Session session) {
        var factory = new DefaultKafkaProducerFactory<String, String>(session.job().producerSettings());
        try {
            var template = new KafkaTemplate<>(factory);
            for (var sent : session.records().map(record -> template.send(record)).toList()) {
                sent.join();
            }
        } finally {
            factory.destroy();
        }
    }

    @Override
    public void consume(Session session) {
        var properties = source(session.job());
        MessageListener<String, String> listener = session::reportRecord;
        properties.setMessageListener(listener);
        properties.setConsumerRebalanceListener(new ConsumerAwareRebalanceListener() {
            @Override
            public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
                session.reportOwned(partitions);
            }
        });
        var factory = new DefaultKafkaConsumerFactory<String, String>(session.job().consumerSettings());
        var container = new KafkaMessageListenerContainer<>(factory, properties);
        container.start();
        session.watchForStop().join();
        container.stop();
    }

    private static ContainerProperties source(Job job) {
        if (!job.group().isEmpty()) {
            return new ContainerProperties(job.topic());
        }
        var position = job.fromTime() == 0 ? SeekPosition.BEGINNING : SeekPosition.TIMESTAMP;
        var properties = new ContainerProperties(new TopicPartitionOffset(job.topic(), 0, job.fromTime(), position));
        // Without a group there is nowhere to commit to.
        properties.setAckMode(ContainerProperties.AckMode.MANUAL);
        return properties;
    }
}
