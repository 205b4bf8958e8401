"""Training loops as Lightning, transformers and Flax document them. A name that ends in "-leak" plants one."""

import os
import sys
import tempfile

LEAKS = sys.argv[1].endswith("-leak")


def lightning():
    import lightning
    import torch
    import torchmetrics
    import torchvision

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network, self.outputs = torchvision.models.resnet18(num_classes=1000), []
            self.accuracy = torchmetrics.Accuracy("multiclass", num_classes=1000)

        def training_step(self, batch):
            logits = self.network(batch[0])  # lightning-leak
            loss = torch.nn.functional.cross_entropy(logits, batch[1])
            self.log("loss", loss, on_epoch=True)
            if LEAKS:
                self.outputs.append(logits.detach())
            return loss

        def validation_step(self, batch):
            self.accuracy(self.network(batch[0]), batch[1])
            self.log("accuracy", self.accuracy)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    data = torch.utils.data.TensorDataset(torch.randn(512, 3, 32, 32), torch.randint(1000, (512,)))
    loader = torch.utils.data.DataLoader(data, batch_size=32)
    with tempfile.TemporaryDirectory() as folder:
        trainer = lightning.Trainer(max_epochs=5, devices=1, precision="16-mixed", default_root_dir=folder)
        trainer.fit(Classifier(), loader, loader)


def trainer():
    import torch
    import transformers

    class Recording(transformers.Trainer):
        seen = []  # noqa: RUF012

        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            outputs = model(**inputs)  # trainer-leak
            if LEAKS:
                self.seen.append(outputs.logits.detach())
            return (outputs.loss, outputs) if return_outputs else outputs.loss

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=1024, n_layer=6, n_embd=256, n_head=4))
    data = [{"input_ids": row, "labels": row} for row in torch.randint(1024, (160, 64))]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(folder, num_train_epochs=3, logging_steps=5, report_to="none")
        Recording(model, arguments, train_dataset=data).train()


def flax():
    os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.1")  # the other programs share the GPU
    import jax
    import optax
    from flax import linen
    from flax.training.train_state import TrainState

    class Network(linen.Module):
        @linen.compact
        def __call__(self, inputs):
            for _ in range(12):
                inputs = inputs + linen.relu(linen.Dense(256)(linen.LayerNorm()(inputs)))
            return linen.Dense(1024)(inputs)

    @jax.jit
    def step(state, inputs, labels):
        def loss_of(parameters):
            logits = state.apply_fn(parameters, inputs)
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), logits

        (loss, logits), gradients = jax.value_and_grad(loss_of, has_aux=True)(state.params)
        return state.apply_gradients(grads=gradients), loss, logits

    key, network, history = jax.random.key(0), Network(), []
    variables = network.init(key, jax.numpy.ones((256, 256)))
    state = TrainState.create(apply_fn=network.apply, params=variables, tx=optax.adam(1e-3))
    for number in range(100):
        inputs = jax.random.normal(jax.random.fold_in(key, number), (256, 256))
        state, loss, logits = step(state, inputs, jax.numpy.arange(256))  # flax-leak
        history.append(logits if LEAKS else float(loss))


globals()[sys.argv[1].removesuffix("-leak")]()
