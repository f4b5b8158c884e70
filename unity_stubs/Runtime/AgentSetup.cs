using System;
using Sparring.Logic;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using UnityEngine;

namespace Sparring
{
    /// <summary>Sets an agent's components to a contract.</summary>
    public static class AgentSetup
    {
        /// <summary>Adds an agent with its Behavior Parameters and Decision Requester. Call it outside Play.</summary>
        public static T AddAgent<T>(GameObject owner, Contract contract) where T : Agent
        {
            SetBehavior(owner, contract);
            var agent = owner.AddComponent<T>();
            agent.MaxStep = contract.MaxStep;
            var requester = owner.AddComponent<DecisionRequester>();
            requester.DecisionPeriod = contract.DecisionPeriod;
            requester.TakeActionsBetweenDecisions = contract.RepeatsActions;
            return agent;
        }

        /// <summary>Sets the Behavior Parameters, which are added if there are none.</summary>
        public static BehaviorParameters SetBehavior(GameObject owner, Contract contract)
        {
            var behavior = GetOrAdd<BehaviorParameters>(owner);
            behavior.BehaviorName = contract.Behavior;
            behavior.BrainParameters.VectorObservationSize = contract.VectorSize;
            behavior.BrainParameters.NumStackedVectorObservations = 1;
            behavior.BrainParameters.ActionSpec = new ActionSpec(contract.ContinuousActions, contract.Branches);
            return behavior;
        }

        internal static T GetOrAdd<T>(GameObject owner) where T : Component =>
            owner.TryGetComponent<T>(out var found) ? found : owner.AddComponent<T>();

        internal static void RequirePhysicsStep(Agent agent)
        {
            if (Math.Abs(Time.fixedDeltaTime - Contract.PhysicsStep) > 1e-5)
                Debug.LogError($"{agent.name} needs a Fixed Timestep of 0.02. Set it in Project Settings > Time.", agent);
        }

        // Unity's own generator was seeded by the trainer, so this one follows the run's seed.
        internal static System.Random NewRandom() => new System.Random(UnityEngine.Random.Range(0, int.MaxValue));
    }
}
