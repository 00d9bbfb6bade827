"""Trainings per hour on one GPU, against one eager cuDNN trial at a time. It needs no Ray, Optuna or MLflow."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import torch

from benchmarks.plain import Plain
from benchmarks.steps import task_of, training_of
from trainables.runtime import configure_process

CASE, STEPS, EPOCHS, TRIALS = ("hats", 20, "4 x 10"), 79, 10, 3


def plain_trial(task):
    model = Plain(*CASE[:2], task).cuda()
    optimizer, examples = torch.optim.Adam(model.parameters(), fused=True), torch.tensor(task.data.train).cuda()
    for _ in range(EPOCHS):
        model.train_epoch(optimizer, examples, 128)


def our_trial(task, cuda_graph):
    training = training_of(task, *CASE, "cuda", cuda_graph)
    for epoch in range(EPOCHS):
        training.train_epoch(epoch).item()


def per_hour(barrier, trial, *arguments):
    configure_process()
    task = task_of(CASE[2], STEPS)
    trial(task, *arguments)
    barrier.wait()
    started = time.perf_counter()
    for _ in range(TRIALS):
        trial(task, *arguments)
    return 3600 * TRIALS / (time.perf_counter() - started)


def together(processes, *work):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        barrier = manager.Barrier(processes)
        return processes * min(
            job.result() for job in [pool.submit(per_hour, barrier, *work) for _ in range(processes)]
        )


def main():
    if not torch.cuda.is_available():
        print("No GPU, so nothing was measured on one.")
        return
    baseline = together(1, plain_trial)
    print(f"{torch.cuda.get_device_name()}; one eager cuDNN trial at a time: {baseline:.0f} trials per hour")
    for cuda_graph in (False, True):
        for processes in (1, 4):
            rate = together(processes, our_trial, cuda_graph)
            print(f"cuda_graphs {cuda_graph}, {processes} at a time: {rate:.0f} per hour, {rate / baseline:.1f}x")


if __name__ == "__main__":
    main()
