using System;

namespace Sparring.Logic
{
    /// <summary>What a behavior's components are set to. Each equals the contract of its Python mock.</summary>
    public sealed class Contract
    {
        /// <summary>The seconds of a physics step, which every game's timing assumes.</summary>
        public const double PhysicsStep = 0.02;

        Contract(string behavior) => Behavior = behavior;

        /// <summary>Behavior Parameters: Behavior Name.</summary>
        public string Behavior { get; }

        /// <summary>Behavior Parameters: Vector Observation, Space Size.</summary>
        public int VectorSize { get; private set; }

        /// <summary>Behavior Parameters: Continuous Actions.</summary>
        public int ContinuousActions { get; private set; }

        /// <summary>Behavior Parameters: the size of each discrete branch.</summary>
        public int[] Branches { get; private set; } = Array.Empty<int>();

        /// <summary>Decision Requester: Decision Period.</summary>
        public int DecisionPeriod { get; private set; } = 1;

        /// <summary>Decision Requester: Take Actions Between Decisions.</summary>
        public bool RepeatsActions { get; private set; }

        /// <summary>The agent's Max Step.</summary>
        public int MaxStep { get; private set; }

        /// <summary>Its one sensor is a component, whose name carries the feature.</summary>
        public static Contract HandEmpathy => new Contract("HandEmpathy") { ContinuousActions = 1 };

        /// <summary>Three ray sensors come before the vector.</summary>
        public static Contract Hummingbird => new Contract("Hummingbird")
        {
            VectorSize = Bird.Observations, ContinuousActions = 5, DecisionPeriod = 5, RepeatsActions = true, MaxStep = 5000,
        };

        /// <summary>The hard level has one more input.</summary>
        public static Contract GravityRun(Level level) => new Contract("GravityRun")
        {
            VectorSize = Runner.Inputs(level), Branches = new[] { 2 }, DecisionPeriod = 5, MaxStep = 15000,
        };
    }
}
